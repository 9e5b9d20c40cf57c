//go:build unix

package worker

import (
	"github.com/daskform/terraform-provider-dask/runtime/wire"
	"github.com/daskform/terraform-provider-dask/runtime/worker/state"
)

// answerQuestions serves what the host must know, or must be sure that Go knows, before it goes on.
func (w *worker) answerQuestions(conn *wire.Conn) {
	// It ends with the host, whose end is noticed on its other socket.
	_ = conn.Serve(func(op string, question wire.Value) (answer any, err error) {
		if op == "register" {
			return w.register(question.Get("registration"), question.Get("settings"))
		}
		w.with(func() { answer = w.answer(op, question) })
		return answer, nil
	})
}

func (w *worker) answer(op string, question wire.Value) any {
	switch op {
	case "stored":
		var keys []wire.Key
		for key, bytes := range question.Get("sizes").Fields() {
			w.state.Store(key.Raw(), bytes.Int())
			keys = append(keys, key.Key())
		}
		// Any order to drop these that comes before this one was for earlier copies.
		w.toHost.post([]any{"noted", keys})
	case "watch":
		w.state.SetWatched(question.Get("on").Bool())
	case "resources":
		w.state.SetResources(question.Get("totals").Amounts())
	case "summary":
		return wire.Map{"counts": w.state.Counts(), "executed": w.state.Ended(), "available": w.state.Available()}
	case "task":
		if t := w.state.Tasks()[question.Get("key").Key()]; t != nil {
			return describe(t)
		}
	case "tasks":
		statuses := make(wire.Entries, 0, len(w.state.Tasks()))
		for key, t := range w.state.Tasks() {
			statuses = append(statuses, wire.Entry{Key: key, Value: t.Status().String()})
		}
		return statuses
	case "story":
		var story [][]any
		for _, t := range w.state.Story() {
			story = append(story, []any{t.Key, t.From.String(), t.To.String(), t.To.String(), wire.Map{}, "daskd", t.At})
		}
		return story
	}
	return nil
}

// describe has the names of Dask's TaskState.
func describe(t *state.Task) wire.Map {
	facts := wire.Map{"state": t.Status().String()}
	if r := t.Run(); r != nil {
		facts["run_id"], facts["priority"], facts["resource_restrictions"], facts["annotations"] = r.ID, r.Priority, r.Resources, wire.Map{}
		inputs := make([]wire.Key, len(r.Inputs))
		for i, input := range r.Inputs {
			inputs[i] = input.Key
		}
		if facts["dependencies"] = inputs; r.Annotations.Exists() {
			facts["annotations"] = r.Annotations
		}
	}
	return facts
}
