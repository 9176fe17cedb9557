// Reads the shop with pgx, in each of its ways of sending a query.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func show(title string, rows pgx.Rows) {
	fmt.Println("#", title)
	for _, row := range must(pgx.CollectRows(rows, pgx.RowToMap)) {
		fmt.Println(string(must(json.Marshal(row))))
	}
}

func main() {
	ctx := context.Background()
	shop := must(pgx.Connect(ctx, os.Args[1]))
	defer shop.Close(ctx)

	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement,
		pgx.QueryExecModeCacheDescribe,
		pgx.QueryExecModeDescribeExec,
		pgx.QueryExecModeExec,
		pgx.QueryExecModeSimpleProtocol,
	} {
		sql := "select * from orders where customer_id = any($1) and id < $2 order by id"
		show(mode.String(), must(shop.Query(ctx, sql, mode, []int32{1, 2, 3}, 10)))
	}

	var batch pgx.Batch
	batch.Queue("select * from customers order by id")
	batch.Queue("select * from tickets where state = $1", "open")
	results := shop.SendBatch(ctx, &batch)
	for range batch.Len() {
		show("batch", must(results.Query()))
	}
	must(0, results.Close())

	must(shop.PgConn().CopyTo(ctx, os.Stdout, "copy (table customers order by id) to stdout"))
}
