// Package tlsmends holds the Python module that both daskd's processes and Clients import.
package tlsmends

import _ "embed"

// File is the name under which they expect it.
const File = "daskd_tlsmends.py"

// Source is its content.
//
//go:embed daskd_tlsmends.py
var Source []byte
