package local

import "testing"

func TestSpellingsOfAStateDir(t *testing.T) {
	t.Setenv("HOME", "/home/ada")
	t.Setenv("XDG_STATE_HOME", "")
	t.Chdir("/")
	for written, want := range map[string]string{
		"": "local:///home/ada/.local/state/dask", "~": "local:///home/ada", "~/my dask/": "local:///home/ada/my%20dask",
		"./a/../b": "local:///b", "/a#b?c": "local:///a%23b%3Fc",
	} {
		if got, err := URL(written); got != want || err != nil {
			t.Errorf("%q gave %s, %v; want %s", written, got, err, want)
		}
	}
}
