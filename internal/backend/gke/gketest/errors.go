package gketest

import (
	"encoding/json"
	"fmt"
	"net/http"

	"google.golang.org/genproto/googleapis/rpc/code"
)

type object = map[string]any

var httpStatuses = map[code.Code]int{
	code.Code_INVALID_ARGUMENT:    http.StatusBadRequest,
	code.Code_FAILED_PRECONDITION: http.StatusBadRequest,
	code.Code_UNAUTHENTICATED:     http.StatusUnauthorized,
	code.Code_PERMISSION_DENIED:   http.StatusForbidden,
	code.Code_NOT_FOUND:           http.StatusNotFound,
	code.Code_ALREADY_EXISTS:      http.StatusConflict,
	code.Code_ABORTED:             http.StatusConflict,
	code.Code_RESOURCE_EXHAUSTED:  http.StatusTooManyRequests,
	code.Code_UNAVAILABLE:         http.StatusServiceUnavailable,
	code.Code_DEADLINE_EXCEEDED:   http.StatusGatewayTimeout,
}

// refusal is an error answer of a Google API.
type refusal struct {
	code            code.Code
	message, reason string
}

var errUnauthenticated = refuse(code.Code_UNAUTHENTICATED, "Request had invalid authentication credentials. "+
	"Expected OAuth 2 access token, login cookie or other valid authentication credential.")

func refuse(c code.Code, format string, args ...any) *refusal {
	return &refusal{code: c, message: fmt.Sprintf(format, args...)}
}

func notFound(path string) *refusal { return refuse(code.Code_NOT_FOUND, "Not found: %s.", path) }

func (r *refusal) write(w http.ResponseWriter) {
	status, known := httpStatuses[r.code]
	if !known {
		status = http.StatusInternalServerError
	}
	details := []object{{"@type": "type.googleapis.com/google.rpc.RequestInfo", "requestId": "0x1"}}
	if r.reason != "" {
		details = append(details, object{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": r.reason, "domain": "container.googleapis.com"})
	}
	writeJSON(w, status, object{"error": object{"code": status, "message": r.message, "status": r.code.String(), "details": details}})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
