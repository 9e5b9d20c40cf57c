//go:build linux

package yarn

const nodeLabel = "big"

// queueSettings gives shares of one node: the label splits the cluster into two partitions of that size.
func queueSettings() properties {
	const (
		onLabel    = "accessible-node-labels." + nodeLabel
		smallShare = "6.25"
		otherShare = "93.75"
	)
	settings := properties{}
	for name, value := range (properties{
		"maximum-am-resource-percent": "1",

		"root.queues":                   "default,small,closed",
		"root.acl_administer_queue":     yarnUser,
		"root." + onLabel + ".capacity": "100",

		"root.default.capacity":                 otherShare,
		"root.default.user-limit-factor":        "2",
		"root.default.accessible-node-labels":   nodeLabel,
		"root.default." + onLabel + ".capacity": otherShare,

		"root.small.capacity":                         smallShare,
		"root.small.maximum-capacity":                 smallShare,
		"root.small.accessible-node-labels":           nodeLabel,
		"root.small." + onLabel + ".capacity":         smallShare,
		"root.small." + onLabel + ".maximum-capacity": smallShare,
		// Requests without a label borrow from a non-exclusive partition, whatever their queue's maximum.
		"root.small.default-node-label-expression": nodeLabel,

		"root.closed.capacity": "0",
		"root.closed.state":    "STOPPED",
	}) {
		settings["yarn.scheduler.capacity."+name] = value
	}
	return settings
}
