package backend

import (
	"slices"
	"strconv"
	"strings"
)

// VisibleDevices is the variable that lists the GPUs which a process may use.
const VisibleDevices = "CUDA_VISIBLE_DEVICES"

// ParseDevices reads its value.
func ParseDevices(listed string) (gpus []string) {
	for _, gpu := range strings.FieldsFunc(listed, func(r rune) bool { return r == ',' || r == ' ' }) {
		if gpu != "-1" && gpu != "NoDevFiles" && !slices.Contains(gpus, gpu) {
			gpus = append(gpus, gpu)
		}
	}
	return gpus
}

// FirstDevices names GPUs from 0, as they are where only one's own can be seen.
func FirstDevices(count int) (gpus []string) {
	for i := range count {
		gpus = append(gpus, strconv.Itoa(i))
	}
	return gpus
}
