package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/fsrace/fsrace/storage/outage"
)

// ErrBadQuery marks a query that ClickHouse refused.
var ErrBadQuery = errors.New("ClickHouse refused the query")

// Query runs a user's query read-only, and copies out the result in one of ClickHouse's formats.
func (d *DB) Query(ctx context.Context, query, format string, out io.Writer) error {
	settings := url.Values{
		"database": {d.database}, "default_format": {format}, "cancel_http_readonly_queries_on_client_close": {"1"},
		// This stops mistakes. A query can reset it, so what it may do is up to the reader's grants.
		"readonly": {"2"},
		// An error within this much output still gets a status of its own.
		"buffer_size": {"16777216"}, "http_write_exception_in_output_format": {"0"},
	}
	address := d.server.String() + "/?" + settings.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(query))
	if err != nil {
		return err
	}
	request.SetBasicAuth(cmp.Or(d.reader.User, "default"), d.reader.Secret)
	response, err := d.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("cannot reach ClickHouse: %w", outage.Mark(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
		return refusedQuery(strings.TrimSpace(string(cause)))
	}
	if _, err := io.Copy(out, response.Body); err != nil {
		return fmt.Errorf("the result was cut short: %w", err)
	}
	return nil
}

func refusedQuery(cause string) error {
	advice := "queries are read-only; SHOW TABLES and DESCRIBE runs say what there is"
	switch {
	case strings.Contains(cause, "in current_path"): // how the confined engine fails to open a file
		cause = "it needs a file"
		advice = "queries cannot read or write files: name a view, and redirect the output"
	case strings.Contains(cause, "MEMORY_LIMIT_EXCEEDED"):
		advice = "name the run_id that you need, or add SETTINGS max_threads = 1"
	}
	return fmt.Errorf("%w: %s\n%s", ErrBadQuery, cause, advice)
}
