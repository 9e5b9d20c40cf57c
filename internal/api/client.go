package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// callTimeout covers a held request and a slow link.
const callTimeout = Hold + 5*time.Second

// Client calls one cluster's control API.
type Client struct{ http http.Client }

// NewClient reaches the head through dial, which finds it afresh each time.
func NewClient(identity *pki.Identity, dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{http.Client{Timeout: callTimeout, Transport: &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		TLSClientConfig:     identity.Dialer(pki.Head),
		TLSHandshakeTimeout: callTimeout,
	}}}
}

// Close drops the client's connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Status returns the cluster's status. With an earlier one's sequence, it
// waits up to Hold for a change.
func (c *Client) Status(ctx context.Context, after uint64) (*spec.Status, error) {
	path := StatusPath
	if after > 0 {
		path = fmt.Sprintf("%s?after=%d", path, after)
	}
	status := &spec.Status{}
	return status, c.call(ctx, http.MethodGet, path, nil, status)
}

// Report sends a replica's report.
func (c *Client) Report(ctx context.Context, report Report) (*Assignment, error) {
	body, err := json.Marshal(report)
	if err != nil {
		return nil, err
	}
	assignment := &Assignment{}
	return assignment, c.call(ctx, http.MethodPost, ReportPath, body, assignment)
}

func (c *Client) call(ctx context.Context, method, path string, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+string(pki.Head)+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // the URL is not a real one, and would only mislead
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the head answered %s: %s", response.Status, bytes.TrimSpace(data))
	}
	return json.Unmarshal(data, answer)
}
