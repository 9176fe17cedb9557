-- The column numbers of some tables' primary keys, where a key holds for every row at every moment.
SELECT conrelid, to_json(conkey)
FROM pg_constraint
WHERE conrelid = ANY ({tables}::oid[]) AND contype = 'p' AND NOT condeferrable
  AND (SELECT relkind = 'p' OR NOT relhassubclass FROM pg_class c WHERE c.oid = conrelid)
