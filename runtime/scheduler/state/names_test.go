package state

import (
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// TestNamesAgreeWithDask has what key_split and key_split_group returned in distributed 2026.8.
func TestNamesAgreeWithDask(t *testing.T) {
	const hash = "ae05086432ca935f6eba409a8ecd4896"
	for _, c := range []struct {
		key           any
		prefix, group string
	}{
		{"x", "x", "x"},
		{"x-1", "x", "x"},
		{"x-1-2-3", "x", "x"},
		{"hello-world-1", "hello-world", "hello-world"},
		{"inc-" + hash, "inc", "inc"},
		{hash, "data", "data"},
		{hash + "-1", "data", "data"},
		{"AE05086432CA935F6EBA409A8ECD4896", "AE05086432CA935F6EBA409A8ECD4896", "AE05086432CA935F6EBA409A8ECD4896"},
		{"x-abcdefab", "x", "x"},
		{"x-abcdefgh", "x", "x"},
		{"x-finalize", "x", "x"},
		{"x-dataload-y", "x", "x"},
		{"x-getitems-y", "x-getitems-y", "x-getitems-y"},
		{"sum-aggregate-" + hash, "sum-aggregate", "sum-aggregate"},
		{"read_parquet-fused-" + hash, "read_parquet-fused", "read_parquet-fused"},
		{"lambda-0c8e3c1a-7f3b-4b0e-9d55-2a1c6f7e8d90", "lambda", "lambda"},
		{"shuffle-barrier-" + hash, "shuffle-barrier", "shuffle-barrier"},
		{"ndarray-" + hash, "ndarray", "ndarray"},
		{"_(x)", "x", "x"},
		{"_private-name-1", "private-name", "private-name"},
		{"__", "Other", "Other"},
		{"-x", "Other", "Other"},
		{"x-", "x", "x"},
		{"x--y", "x", "x"},
		{"123", "123", "123"},
		{"1,2-a", "1-a", "1-a"},
		{"('x-2', 1)", "x", "x-2"},
		{"('x', 1)", "x", "x"},
		{"(\"x\", 1)", "x", "x"},
		{"<module.submodule.myclass object at 0xdaf372", "myclass", "myclass"},
		{"<lambda>-" + hash, "lambda", "lambda>-" + hash},
		{"<function f at 0x1>", "function", "function"},
		{"<a.b-1 c>", "b", "b-1"},
		{"é-ü-1", "é-ü", "é-ü"},
		{"€,x-y", "€-y", "€-y"},
		{"x-é", "x-é", "x-é"},
		{"a b-c d", "a b", "a b"},
		{strings.Repeat("x", 40) + "-y-1", strings.Repeat("x", 40) + "-y", strings.Repeat("x", 40) + "-y"},
		{strings.Repeat("x", 300) + "-1", strings.Repeat("x", 300), strings.Repeat("x", 300)},
		{[]byte("hello-world-1"), "hello-world", "hello-world"},
		{[]any{"x", 1}, "x", "x"},
		{[]any{"x-2", 1, 2}, "x", "x-2"},
		{[]any{"sum-partial-" + hash, 0, 0}, "sum-partial", "sum-partial-" + hash},
		{[]any{hash, 0}, "data", hash},
		{[]any{"rechunk-p2p-" + hash, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, "rechunk", "rechunk-p2p-" + hash},
		{[]any{strings.Repeat("x", 300), 1}, strings.Repeat("x", 300), strings.Repeat("x", 300)},
		{1, "Other", "Other"},
		{1.5, "Other", "Other"},
	} {
		key := wire.Encode(c.key).Key()
		text, _ := firstText(key)
		if prefix := keySplit(text); prefix != c.prefix {
			t.Errorf("the prefix of %s is %q, want %q", key, prefix, c.prefix)
		}
		if g := New(Defaults(), nil).groupOf(key, nil); g.name != c.group {
			t.Errorf("the group of %s is %q, want %q", key, g.name, c.group)
		}
	}
}
