//go:build linux

package yarn

// nodeLabel is exclusive, because a queue may borrow from any other kind of partition beyond its maximum.
const nodeLabel = "big"

// queueSettings gives shares of one node, since the label makes a partition of each.
func queueSettings() properties {
	const labelCapacity = "accessible-node-labels." + nodeLabel + ".capacity"
	settings := properties{}
	for name, value := range (properties{
		"maximum-am-resource-percent": "1",

		"root.queues":               "default,small,spare,closed",
		"root.acl_administer_queue": yarnUser,
		"root." + labelCapacity:     "100",

		"root.default.capacity":               "92.75",
		"root.default.user-limit-factor":      "2",
		"root.default.accessible-node-labels": nodeLabel,
		"root.default." + labelCapacity:       "99",

		"root.small.capacity":               "6.25",
		"root.small.maximum-capacity":       "6.25",
		"root.small.accessible-node-labels": " ",

		"root.spare.capacity":               "1",
		"root.spare.user-limit-factor":      "1000",
		"root.spare.accessible-node-labels": nodeLabel,
		"root.spare." + labelCapacity:       "1",

		"root.closed.capacity": "0",
		"root.closed.state":    "STOPPED",
	}) {
		settings["yarn.scheduler.capacity."+name] = value
	}
	return settings
}
