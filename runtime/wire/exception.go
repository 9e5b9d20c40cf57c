package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/tinylib/msgp/msgp"
)

// Exception is an error that is raised in a Python caller as a class of its own.
type Exception struct {
	// Class has its module before it, unless it is built in.
	Class string
	// Args are each what Builder.Any takes, apart from payloads, or an Object.
	Args []any
}

// Object is sent as a Python object that has some attributes.
type Object Map

// Raise is an Exception with a message.
func Raise(class, format string, args ...any) Exception {
	return Exception{class, []any{fmt.Sprintf(format, args...)}}
}

// KeyError is Python's, for a Key or a Value.
func KeyError(key any) Exception { return Exception{"KeyError", []any{key}} }

// Unsupported is raised by a call that only stock Dask's scheduler can answer.
func Unsupported(what string) Exception {
	return Raise("NotImplementedError", `%s needs Dask's own scheduler; set engine = "python" on the dask_cluster`, what)
}

func (e Exception) Error() string {
	if len(e.Args) == 1 {
		return fmt.Sprintf("%s: %v", e.Class, e.Args[0])
	}
	return fmt.Sprintf("%s%v", e.Class, e.Args)
}

// Remote is a failure that a Python peer reported. It is raised in a caller as it was raised there.
type Remote struct{ Reply Value }

func (r Remote) Error() string { return r.Reply.Get("exception_text").Text() }

// Failure is the reply with which a call raises err. Any error but an Exception or a Remote is a plain Exception.
func Failure(err error, status string) Map {
	reply := Map{"status": status, "exception_text": err.Error(), "traceback": nil, "traceback_text": ""}
	if remote, ok := errors.AsType[Remote](err); ok {
		reply["exception"], reply["traceback"] = remote.Reply.Get("exception"), remote.Reply.Get("traceback")
	} else if exception, ok := errors.AsType[Exception](err); ok {
		reply["exception"] = exception.Pickle()
	} else {
		reply["exception"] = Raise("Exception", "%v", err).Pickle()
	}
	return reply
}

// The opcodes of Python's pickle that an exception takes.
const (
	pickleStart, pickleStop     = "\x80\x04", '.'
	pickleMark, pickleTuple     = '(', 't'
	pickleDict, pickleFrozenSet = 'd', 0x91
	pickleGlobal, pickleCall    = 'c', 'R'
	pickleSetState              = 'b'
	pickleNone, pickleTrue      = 'N', 0x88
	pickleFalse                 = 0x89
	pickleLong, pickleFloat     = 0x8a, 'G'
	pickleText, pickleBytes     = 'X', 'B'
)

// Pickle is the exception as Python would pickle it.
func (e Exception) Pickle() []byte {
	module, name := "builtins", e.Class
	if dot := strings.LastIndex(e.Class, "."); dot >= 0 {
		module, name = e.Class[:dot], e.Class[dot+1:]
	}
	data := fmt.Appendf([]byte(pickleStart), "%c%s\n%s\n%c", pickleGlobal, module, name, pickleMark)
	for _, arg := range e.Args {
		if object, ok := arg.(Object); ok {
			data = fmt.Appendf(data, "%ctypes\nSimpleNamespace\n%c%c%c", pickleGlobal, pickleMark, pickleTuple, pickleCall)
			data = append(appendPickled(data, Encode(object)), pickleSetState)
		} else {
			data = appendPickled(data, Encode(arg))
		}
	}
	return append(data, pickleTuple, pickleCall, pickleStop)
}

func appendPickled(data []byte, v Value) []byte {
	sized := func(code byte, text []byte) []byte {
		return append(binary.LittleEndian.AppendUint32(append(data, code), uint32(len(text))), text...)
	}
	switch kind := v.Type(); {
	case kind == msgp.StrType:
		return sized(pickleText, []byte(strings.ToValidUTF8(v.Text(), "?")))
	case kind == msgp.BinType:
		return sized(pickleBytes, v.Bytes())
	case kind == msgp.IntType || kind == msgp.UintType:
		return binary.LittleEndian.AppendUint64(append(data, pickleLong, 8), uint64(v.Int()))
	case kind == msgp.Float32Type || kind == msgp.Float64Type:
		return binary.BigEndian.AppendUint64(append(data, pickleFloat), math.Float64bits(v.Float()))
	case kind == msgp.BoolType && v.Bool():
		return append(data, pickleTrue)
	case kind == msgp.BoolType:
		return append(data, pickleFalse)
	case kind == msgp.ArrayType || v.IsSet():
		data = append(data, pickleMark)
		for item := range v.Items() {
			data = appendPickled(data, item)
		}
		if v.IsSet() {
			return append(data, pickleFrozenSet)
		}
		return append(data, pickleTuple)
	case kind == msgp.MapType:
		data = append(data, pickleMark)
		for key, value := range v.Fields() {
			data = appendPickled(appendPickled(data, key), value)
		}
		return append(data, pickleDict)
	}
	return append(data, pickleNone)
}
