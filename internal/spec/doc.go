// Package spec defines what users declare and what a cluster reports: stored
// specs, ids, units, validation, status and problems. It imports nothing else
// of this project.
package spec
