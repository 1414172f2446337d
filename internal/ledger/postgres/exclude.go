package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Exclude waits until no other caller of that name is at work in a database, and keeps them
// out until release is called. It is for work that cannot be done in one transaction.
func Exclude(ctx context.Context, address, name string) (release func(), err error) {
	config, err := parse(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return nil, err
	}
	release = func() { _ = conn.Close(context.Background()) }
	_, _ = conn.Exec(ctx, "SET idle_session_timeout = '130s'") // for a holder that stalls; from PostgreSQL 14 on
	// Waiting inside a query would hold up the other's CREATE INDEX CONCURRENTLY.
	for held := false; ; time.Sleep(20 * time.Millisecond) {
		if err := conn.QueryRow(ctx, "SELECT pg_try_advisory_lock(hashtextextended($1, 0))", name).Scan(&held); err != nil {
			release()
			return nil, err
		} else if held {
			return release, nil
		}
	}
}
