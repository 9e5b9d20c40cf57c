package hadoop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// HDFS is a file system, reached through WebHDFS. All that it makes is its owner's alone.
type HDFS struct{ service }

// HDFS returns the one that some NameNodes serve.
func (c *Client) HDFS(addresses []string) *HDFS {
	return &HDFS{service{Client: c, role: NameNode, addresses: addresses}}
}

// FileStatus describes a file or a folder.
type FileStatus struct {
	// Name is set only by List.
	Name     string `json:"pathSuffix"`
	ID       int64  `json:"fileId"`
	Type     string `json:"type"`
	Owner    string `json:"owner"`
	Length   int64  `json:"length"`
	Modified int64  `json:"modificationTime"`
}

// Version changes with a file's content, and not with its name.
func (f FileStatus) Version() string { return fmt.Sprintf("%d-%d-%d", f.ID, f.Length, f.Modified) }

// operation takes its parameters as pairs.
func operation(method, op, path string, parameters ...string) call {
	query := url.Values{"op": {op}}
	for i := 0; i < len(parameters); i += 2 {
		query.Set(parameters[i], parameters[i+1])
	}
	return call{method: method, path: "/webhdfs/v1" + path, query: query}
}

// Stat returns backend.ErrNotFound for a path that is not there, as do List and Read.
func (h *HDFS) Stat(ctx context.Context, path string) (status FileStatus, err error) {
	err = h.decode(ctx, operation(http.MethodGet, "GETFILESTATUS", path), "FileStatus", &status)
	return status, err
}

// List returns a folder's entries, sorted by name.
func (h *HDFS) List(ctx context.Context, path string) ([]FileStatus, error) {
	var got struct{ FileStatus []FileStatus }
	err := h.decode(ctx, operation(http.MethodGet, "LISTSTATUS", path), "FileStatuses", &got)
	return got.FileStatus, err
}

func (h *HDFS) change(ctx context.Context, c call) (done bool, err error) {
	err = h.decode(ctx, c, "boolean", &done)
	return done, err
}

// MakeDir makes a folder and its parents.
func (h *HDFS) MakeDir(ctx context.Context, path string) error {
	_, err := h.change(ctx, operation(http.MethodPut, "MKDIRS", path, "permission", "700"))
	return err
}

// Restrict leaves a folder to its owner alone.
func (h *HDFS) Restrict(ctx context.Context, path string) error {
	_, err := h.do(ctx, operation(http.MethodPut, "SETPERMISSION", path, "permission", "700"))
	return err
}

// Rename is atomic, and does nothing if from is absent or to is a file.
func (h *HDFS) Rename(ctx context.Context, from, to string) (done bool, err error) {
	return h.change(ctx, operation(http.MethodPut, "RENAME", from, "destination", to))
}

// Replace renames a file over any other.
func (h *HDFS) Replace(ctx context.Context, from, to string) error {
	_, err := h.do(ctx, operation(http.MethodPut, "RENAME", from, "destination", to, "renameoptions", "OVERWRITE"))
	return err
}

// Delete removes a path with all below it, if it is there.
func (h *HDFS) Delete(ctx context.Context, path string) error {
	_, err := h.change(ctx, operation(http.MethodDelete, "DELETE", path, "recursive", "true"))
	return err
}

// Read returns the first bytes of a file.
func (h *HDFS) Read(ctx context.Context, path string, limit int) ([]byte, error) {
	return h.transfer(ctx, operation(http.MethodGet, "OPEN", path, "length", fmt.Sprint(limit)), io.NewSectionReader(nil, 0, 0))
}

// Create writes a file in a folder that exists, so that it never brings back one that was removed.
func (h *HDFS) Create(ctx context.Context, path string, content *io.SectionReader) error {
	_, err := h.transfer(ctx, operation(http.MethodPut, "CREATE", path, "permission", "600", "createparent", "false", "overwrite", "true"), content)
	return err
}

// dataNodeTries allows for DataNodes that have died, which the NameNode goes on naming for minutes.
const dataNodeTries = 3

// transfer has the NameNode name a DataNode, and makes the call there.
func (h *HDFS) transfer(ctx context.Context, c call, content *io.SectionReader) (_ []byte, failure error) {
	var excluded []string
	for range dataNodeTries {
		redirect, err := h.do(ctx, c)
		if err != nil {
			return nil, errors.Join(failure, err)
		}
		node, err := url.Parse(redirect.header.Get("Location"))
		if err != nil || node.Host == "" {
			return nil, errors.New("the NameNode named no DataNode")
		}
		got, err := h.atDataNode(ctx, c.method, node, content)
		if err == nil {
			return got.body, got.refusal("the DataNode at " + node.Host)
		}
		failure = errors.Join(failure, fmt.Errorf("the DataNode at %s, which this machine must be able to reach: %w", node.Host, err))
		excluded = append(excluded, node.Hostname())
		c.query.Set("excludedatanodes", strings.Join(excluded, ","))
	}
	return nil, failure
}

func (h *HDFS) atDataNode(ctx context.Context, method string, node *url.URL, content *io.SectionReader) (*answer, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(answerTimeout, func() { cancel(fmt.Errorf("nothing moved for %s", answerTimeout)) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, method, node.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	if request.ContentLength = content.Size(); content.Size() > 0 {
		request.Body = io.NopCloser(io.TeeReader(io.NewSectionReader(content, 0, content.Size()), progress{stall}))
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	return h.exchange(request)
}

// progress puts off a timer for as long as it is written to.
type progress struct{ stall *time.Timer }

func (p progress) Write(data []byte) (int, error) {
	p.stall.Reset(answerTimeout)
	return len(data), nil
}

// DelegationToken returns a new one in its form for URLs. It needs Kerberos.
func (h *HDFS) DelegationToken(ctx context.Context, renewer string) (string, error) {
	var got struct{ URLString string }
	err := h.decode(ctx, operation(http.MethodGet, "GETDELEGATIONTOKEN", "/", "renewer", renewer), "Token", &got)
	return got.URLString, err
}
