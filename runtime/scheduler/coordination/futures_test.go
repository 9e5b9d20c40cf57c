package coordination

import (
	"testing"
	"time"
)

func TestAPutWaitsForTheGraphThatItOvertook(t *testing.T) {
	inWorld(t, func(w *world) {
		w.call("None", "queue_create")
		puts := []*caller{w.start("queue_put", "key", "never", "timeout", 1), w.start("queue_put", "key", "late")}
		w.scatter("late")
		w.expect(puts, waiting, "None")
		time.Sleep(time.Second)
		w.expect(puts[:1], "TimeoutError: Task never unknown to scheduler.")
		w.release("late")
		w.expectAlive("late", true)
		w.stream("queue_release")
	})
}

func TestAFutureOutlivesItsVariableUntilItsReaderHasIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.scatter("f")
		w.call("None", "variable_set", "key", "f")
		w.release("f")
		w.call("'f'", "variable_get")
		w.stream("variable_delete")
		w.expectAlive("f", true)
		w.stream("variable-future-received-confirm", "key", "f")
		w.expectAlive("f", true)
		w.release("f")
	})
}

func TestAFutureThatNobodyConfirmsIsLetGoInTheEnd(t *testing.T) {
	inWorld(t, func(w *world) {
		w.scatter("f")
		w.call("None", "variable_set", "key", "f")
		w.release("f")
		for range 3 {
			w.call("'f'", "variable_get")
		}
		w.stream("variable_delete")
		time.Sleep(abandoned - time.Second)
		w.expectAlive("f", true)
		time.Sleep(time.Minute)
		w.expectAlive("f", false)
	})
}

func TestAPutThatFailsKeepsNoFuture(t *testing.T) {
	inWorld(t, func(w *world) {
		w.scatter("f")
		w.call("KeyError: 'x'", "queue_put", "key", "f")
		w.call("None", "queue_create", "maxsize", 1)
		w.call("None", "queue_put", "data", 1)
		put := []*caller{w.start("queue_put", "key", "f", "timeout", 1)}
		w.release("f")
		w.stream("queue_release")
		time.Sleep(time.Second)
		w.expect(put, errTimeout.Error())
		w.expectAlive("f", false)
	})
}

func TestADatasetWaitsForItsFlushAndReplacesItsFutures(t *testing.T) {
	inWorld(t, func(w *world) {
		publish := func(uid string, keys ...string) []*caller {
			return []*caller{w.start("publish_put", "names", []string{"x"}, "keys", [][]string{keys}, "data", []int{0}, "override", true, "uid", uid)}
		}
		first := publish("first", "old", "kept")
		w.scatter("old")
		w.scatter("kept")
		w.expect(first, waiting)
		w.stream("publish_flush_batched_send", "uid", "first")
		w.expect(first, "None")
		w.release("old")
		w.release("kept")

		w.stream("publish_flush_batched_send", "uid", "second")
		w.expect(publish("second", "kept"), "None")
		w.expectAlive("old", false)
		w.expectAlive("kept", true)
		publish("never flushed")[0].hangUp()
		w.call("None", "publish_delete")
	})
}

func TestAnOlderClientWaitsForOneFlushManyTimes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.stream("publish_flush_batched_send", "uid", "u")
		w.call("None", "publish_wait_flush", "uid", "u")
		w.call("None", "publish_wait_flush", "uid", "u")
		time.Sleep(abandoned)
	})
}

func TestMetadataThatNobodyReadsGoesWithItsTask(t *testing.T) {
	inWorld(t, func(w *world) {
		w.call("None", "set_metadata", "keys", []string{"f"}, "value", 1)
		w.scatter("f")
		w.call("1", "get_metadata", "keys", []string{"f"})
		w.call("None", "set_metadata", "keys", []string{"g", "inner"}, "value", 1)
		w.scatter("g")
		w.release("f")
		w.release("g")
		w.locked(w.ReviewMetadata)
	})
}
