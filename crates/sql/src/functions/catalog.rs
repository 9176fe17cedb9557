//! The catalog's best-known functions, so that a rule that calls one is told why it cannot.
//!
//! A client's call is resolved against `pg_proc` by the policy compiler, and never by this list.

const NAMES: &str = "col_description current_schemas current_setting format_type \
    getdatabaseencoding has_any_column_privilege has_column_privilege has_database_privilege \
    has_function_privilege has_schema_privilege has_sequence_privilege has_table_privilege \
    has_type_privilege inet_client_addr inet_client_port inet_server_addr inet_server_port \
    obj_description pg_advisory_unlock_all pg_backend_pid pg_cancel_backend pg_client_encoding \
    pg_current_xact_id pg_database_size pg_encoding_to_char pg_has_role pg_indexes_size \
    pg_is_in_recovery pg_is_other_temp_schema pg_my_temp_schema pg_relation_is_publishable \
    pg_relation_size pg_table_size pg_tablespace_location pg_terminate_backend \
    pg_total_relation_size row_security_active set_config shobj_description to_regclass \
    to_regnamespace to_regrole to_regtype txid_current";

/// Whether it looks something up in the catalog, or reaches the session.
pub fn is_function(name: &str) -> bool {
    NAMES.split(' ').any(|known| known == name)
        || name.starts_with("pg_get_")
        || name.starts_with("pg_stat_get_")
        || name.starts_with("pg_") && name.ends_with("_is_visible")
}
