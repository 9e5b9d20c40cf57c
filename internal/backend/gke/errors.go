package gke

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"
)

// refusal is an error answer of a Google API, without the request ids and JSON that the library prints.
type refusal struct{ answer *googleapi.Error }

func (r refusal) Unwrap() error { return r.answer }

func (r refusal) Error() string {
	text := fmt.Sprintf("%s (HTTP %d)", cmp.Or(r.answer.Message, http.StatusText(r.answer.Code)), r.answer.Code)
	if r.answer.Code == http.StatusUnauthorized {
		text += "; renew the credentials, and note that an access token is never refreshed"
	}
	return text
}

func explain(err error) error {
	if failed, ok := errors.AsType[tokenError](err); ok {
		return failed
	}
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		return refusal{answer}
	}
	return err
}

// httpStatus is that of the GKE API's error answer, or 0 if it gave none.
func httpStatus(err error) int {
	if answer, ok := explain(err).(refusal); ok { //nolint:errorlint // A refusal inside a tokenError is not GKE's.
		return answer.answer.Code
	}
	return 0
}

// failedPrecondition reads the body, since a bad argument has the same HTTP status.
func failedPrecondition(err error) bool {
	answer, ok := errors.AsType[*googleapi.Error](err)
	var body struct{ Error struct{ Status string } }
	return ok && json.Unmarshal([]byte(answer.Body), &body) == nil && body.Error.Status == "FAILED_PRECONDITION"
}

// Not every answer of a busy cluster has the reason CLUSTER_ALREADY_HAS_OPERATION.
var busyWords = regexp.MustCompile(`(?i)operation|currently|try again`)

// busy reports whether the call was refused only until other operations end.
func busy(err error) bool {
	if httpStatus(err) == http.StatusTooManyRequests {
		return true
	}
	answer, _ := errors.AsType[*googleapi.Error](err)
	return failedPrecondition(err) &&
		(strings.Contains(answer.Body, "CLUSTER_ALREADY_HAS_OPERATION") || busyWords.MatchString(answer.Message))
}

// outage reports whether a server gave no verdict, so that the call may or may not have taken effect.
func outage(err error) bool {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		return answer.Code >= http.StatusInternalServerError
	}
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return answer.Response.StatusCode >= http.StatusInternalServerError
	}
	_, unanswered := errors.AsType[*url.Error](err)
	return unanswered || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.ErrUnexpectedEOF)
}

// outdated reports whether a change was refused because the cluster is no longer as it was read.
func outdated(err error) bool {
	status := httpStatus(err)
	return status == http.StatusConflict || status == http.StatusNotFound || failedPrecondition(err)
}
