package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"
)

type object = map[string]any

// describe writes what a registry and a network mirror need beside the archives.
func (r release) describe() error {
	manifest := object{"version": 1, "metadata": object{"protocol_versions": []string{"6.0"}}}
	return errors.Join(
		writeJSON(r.providerFile("manifest.json"), manifest),
		writeSums(r.providerFile("SHA256SUMS"), providerName+"_"+r.version+"_*"),
		writeSums(filepath.Join(r.toolsDir, "tools_"+r.version+"_SHA256SUMS"), "*_"+r.version+"_*.zip", "*_"+r.version+".tar"),
		r.listArchives(),
		r.listVersions(),
	)
}

// writeSums covers the other files of its folder that match, in the format of sha256sum.
func writeSums(path string, patterns ...string) error {
	folder, own := filepath.Split(path)
	var sums []byte
	for _, pattern := range patterns {
		names, err := fs.Glob(os.DirFS(folder), pattern)
		if err != nil {
			return err
		}
		for _, name := range names {
			if name == own {
				continue
			}
			content, err := os.ReadFile(filepath.Join(folder, name))
			if err != nil {
				return err
			}
			sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name)
		}
	}
	return os.WriteFile(path, sums, 0o644)
}

func (r release) listArchives() error {
	prefix := filepath.Base(r.providerFile(""))
	names, err := fs.Glob(os.DirFS(r.providerDir), prefix+"*.zip")
	if err != nil {
		return err
	}
	archives := object{}
	for _, name := range names {
		hash, err := dirhash.HashZip(filepath.Join(r.providerDir, name), dirhash.Hash1)
		if err != nil {
			return err
		}
		platform := strings.TrimSuffix(strings.TrimPrefix(name, prefix), ".zip")
		archives[platform] = object{"url": name, "hashes": []string{hash}}
	}
	return writeJSON(filepath.Join(r.providerDir, r.version+".json"), object{"archives": archives})
}

func (r release) listVersions() error {
	names, err := fs.Glob(os.DirFS(r.providerDir), "[0-9]*.json")
	if err != nil {
		return err
	}
	versions := object{}
	for _, name := range names {
		versions[strings.TrimSuffix(name, ".json")] = object{}
	}
	return writeJSON(filepath.Join(r.providerDir, "index.json"), object{"versions": versions})
}

func writeJSON(path string, value object) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
