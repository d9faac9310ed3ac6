package db

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// ErrBadQuery marks a query that ClickHouse refused.
var ErrBadQuery = errors.New("ClickHouse refused the query")

// Query runs a user's query as the read-only user, and copies out the result in
// one of ClickHouse's formats. It goes over HTTP, where the server does the formatting.
func (d *DB) Query(ctx context.Context, query, format string, out io.Writer) error {
	settings := url.Values{
		"database": {database}, "default_format": {format}, "cancel_http_readonly_queries_on_client_close": {"1"},
		// An error within this much output still gets a status of its own.
		"buffer_size": {"16777216"}, "http_write_exception_in_output_format": {"0"},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+d.endpoint.HTTP+"/?"+settings.Encode(), strings.NewReader(query))
	if err != nil {
		return err
	}
	request.SetBasicAuth("reader", d.endpoint.ReaderPassword)
	// No proxy, and no idle connection for the engine to wait on when it stops.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("cannot reach ClickHouse: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
		return fmt.Errorf("%w: %s\nqueries are read-only; SHOW TABLES and DESCRIBE runs say what there is", ErrBadQuery, strings.TrimSpace(string(cause)))
	}
	if _, err := io.Copy(out, response.Body); err != nil {
		return fmt.Errorf("the result was cut short: %w", err)
	}
	return nil
}
