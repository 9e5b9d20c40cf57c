package gketest

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	locationPath = "projects/" + Project + "/locations/" + Location
	clusterPath  = locationPath + "/clusters/" + Cluster
)

// method answers one call, with the server locked. Its path names the resource.
type method func(path string, body []byte) (proto.Message, *refusal)

// fault replaces the answer to one call. Without a refusal the call takes effect, and its connection breaks.
type fault struct{ refusal *refusal }

func (s *Server) routeAPI(mux *http.ServeMux) {
	const location = "/v1/projects/{project}/locations/{location}"
	const cluster = location + "/clusters/{cluster}"
	mux.Handle("GET "+cluster, s.handle("GetCluster", s.getCluster))
	mux.Handle("GET "+location+"/operations/{operation}", s.handle("GetOperation", s.getOperation))
	mux.Handle("POST "+cluster+"/nodePools", s.handle("CreateNodePool", s.createNodePool))
	mux.Handle("PUT "+cluster+"/nodePools/{pool}", s.handle("UpdateNodePool", s.updateNodePool))
	mux.Handle("POST "+cluster+"/nodePools/{call}", s.handle("SetNodePoolAutoscaling", s.setNodePoolAutoscaling))
	mux.Handle("DELETE "+cluster+"/nodePools/{pool}", s.handle("DeleteNodePool", s.deleteNodePool))
}

func (s *Server) handle(name string, serve method) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		if !s.authenticated(r) {
			errUnauthenticated.write(w)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.calls[name]++
		var planned *fault
		if queue := s.faults[name]; len(queue) > 0 {
			planned, s.faults[name] = &queue[0], queue[1:]
		}
		if planned != nil && planned.refusal != nil {
			planned.refusal.write(w)
			return
		}
		answer, refused := serve(strings.TrimPrefix(r.URL.Path, "/v1/"), body)
		switch {
		case planned != nil:
			panic(http.ErrAbortHandler)
		case refused != nil:
			refused.write(w)
		default:
			writeJSON(w, http.StatusOK, json.RawMessage(must(protojson.Marshal(answer))))
		}
	}
}

func decode(body []byte, request proto.Message) *refusal {
	if err := protojson.Unmarshal(body, request); err != nil {
		return refuse(code.Code_INVALID_ARGUMENT, "Invalid JSON payload received. %v", err)
	}
	return nil
}

// Calls counts the GKE API calls of the named methods, such as "GetCluster", or of all if none is named.
func (s *Server) Calls(methods ...string) (count int) {
	s.locked(func() {
		for name, calls := range s.calls {
			if len(methods) == 0 || slices.Contains(methods, name) {
				count += calls
			}
		}
	})
	return count
}

// RefuseNext refuses one call of a method. Each use adds one to the queue.
func (s *Server) RefuseNext(method string, c code.Code, message string) {
	s.locked(func() { s.faults[method] = append(s.faults[method], fault{refuse(c, "%s", message)}) })
}

// LoseNextAnswer lets one call of a method take effect, and then breaks its connection.
func (s *Server) LoseNextAnswer(method string) {
	s.locked(func() { s.faults[method] = append(s.faults[method], fault{}) })
}
