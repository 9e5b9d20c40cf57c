package rpc

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrUnregistered means that the ResourceManager restarted or failed over.
	// Register again, then repeat every ask and every release.
	ErrUnregistered = errors.New("the ResourceManager does not have this master registered")

	// ErrAttemptGone means that this attempt is over and its master should exit.
	ErrAttemptGone = errors.New("this application attempt is over")
)

// RemoteError is a Java exception that a Hadoop server answered with.
type RemoteError struct{ Class, Message string }

// Error is one line, without the Java stack.
func (e *RemoteError) Error() string {
	message, _, _ := strings.Cut(e.Message, "\n\tat ")
	message = strings.Join(strings.Fields(strings.TrimPrefix(message, e.Class+": ")), " ")
	if message == "" {
		return e.shortClass()
	}
	return e.shortClass() + ": " + message
}

func (e *RemoteError) shortClass() string { return e.Class[strings.LastIndexAny(e.Class, ".$")+1:] }

// thrown reports whether err is an exception of a class, named without its
// package, whose message contains a phrase.
func thrown(err error, class, phrase string) bool {
	remote, ok := errors.AsType[*RemoteError](err)
	return ok && remote.shortClass() == class && strings.Contains(remote.Message, phrase)
}

// invalidRequest is the one class of several refusals, told apart by wording.
const invalidRequest = "InvalidApplicationMasterRequestException"

// classify marks the ResourceManager's answers that the caller must act on.
func classify(err error) error {
	switch {
	case thrown(err, "ApplicationMasterNotRegisteredException", ""):
		return fmt.Errorf("%w: %w", ErrUnregistered, err)
	case thrown(err, "ApplicationAttemptNotFoundException", ""),
		thrown(err, invalidRequest, "doesn't exist in cache"),
		thrown(err, "InvalidToken", ""),
		thrown(err, "SaslException", "Mismatched response"):
		return fmt.Errorf("%w: %w", ErrAttemptGone, err)
	}
	return err
}
