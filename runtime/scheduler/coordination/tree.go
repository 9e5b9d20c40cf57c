package coordination

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// tree is a Python value whose dicts can be changed. It is a dict if it has children, and else its leaf.
type tree struct {
	leaf     wire.Value
	children map[name]*tree
	// place orders it among its siblings, as a dict does, and born counts its own children.
	place, born int
}

func isDict(v wire.Value) bool {
	return v.Type() == msgp.MapType && !v.IsSet() && !v.IsPayload() && !v.Get("__Enum__").Exists()
}

// open makes it a dict, which is empty unless its leaf was one.
func (t *tree) open() {
	if t.children != nil {
		return
	}
	leaf := t.leaf
	if t.leaf, t.children = (wire.Value{}), map[name]*tree{}; isDict(leaf) {
		for key, value := range leaf.Fields() {
			t.child(key.Key()).leaf = value.Detach()
		}
	}
}

func (t *tree) child(key name) *tree {
	if t.open(); t.children[key] == nil {
		t.born++
		t.children[key] = &tree{place: t.born}
	}
	return t.children[key]
}

func (t *tree) set(path []name, value wire.Value) {
	for _, key := range path {
		t = t.child(key)
	}
	t.leaf, t.children = value.Detach(), nil
}

// index is Python's t[key], with its exceptions.
func (t *tree) index(key name) (*tree, error) {
	if isDict(t.leaf) {
		t.open()
	}
	switch {
	case t.children[key] != nil:
		return t.children[key], nil
	case t.children != nil:
		return nil, wire.KeyError(key)
	case t.leaf.Type() != msgp.ArrayType:
		return nil, wire.Raise("TypeError", "'%s' object is not subscriptable", typeName(t.leaf))
	case typeName(key.Value()) != "int":
		return nil, wire.Raise("TypeError", "tuple indices must be integers or slices, not %s", typeName(key.Value()))
	}
	items, i := slices.Collect(t.leaf.Items()), key.Value().Int()
	if i < 0 {
		i += int64(len(items))
	}
	if i < 0 || i >= int64(len(items)) {
		return nil, errNoSuchIndex
	}
	return &tree{leaf: items[i]}, nil
}

var errNoSuchIndex = wire.Raise("IndexError", "tuple index out of range")

// whole is what wire.Builder.Any takes.
func (t *tree) whole() any {
	if t.children == nil {
		return t.leaf
	}
	entries := wire.Entries{}
	byPlace := func(a, b name) int { return cmp.Compare(t.children[a].place, t.children[b].place) }
	for _, key := range slices.SortedFunc(maps.Keys(t.children), byPlace) {
		entries = append(entries, wire.Entry{Key: key, Value: t.children[key].whole()})
	}
	return entries
}

var typeNames = map[msgp.Type]string{
	msgp.StrType: "str", msgp.BinType: "bytes", msgp.IntType: "int", msgp.UintType: "int", msgp.BoolType: "bool",
	msgp.Float32Type: "float", msgp.Float64Type: "float", msgp.ArrayType: "tuple", msgp.NilType: "NoneType",
}

func typeName(v wire.Value) string {
	if v.IsSet() {
		return "set"
	}
	return cmp.Or(typeNames[v.Type()], "object")
}
