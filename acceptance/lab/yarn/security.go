//go:build linux

package yarn

import "os"

// aggregatedLogs is the folder in HDFS that containers' logs move to.
const aggregatedLogs = "/app-logs"

func secureCoreSettings() properties {
	return properties{
		"hadoop.security.authentication": "kerberos",
		"hadoop.security.authorization":  "true",
		"hadoop.rpc.protection":          "privacy",

		"hadoop.http.filter.initializers":               "org.apache.hadoop.security.AuthenticationFilterInitializer",
		"hadoop.http.authentication.type":               "kerberos",
		"hadoop.http.authentication.kerberos.principal": principal(webService),
		"hadoop.http.authentication.kerberos.keytab":    keytab(webService),
	}
}

func secureHDFSSettings() properties {
	settings := properties{
		"dfs.http.policy":               "HTTPS_ONLY",
		"dfs.data.transfer.protection":  "privacy",
		"dfs.block.access.token.enable": "true",

		"dfs.namenode.kerberos.principal":           principal(hdfsUser),
		"dfs.namenode.keytab.file":                  keytab(hdfsUser),
		"dfs.datanode.kerberos.principal":           principal(hdfsUser),
		"dfs.datanode.keytab.file":                  keytab(hdfsUser),
		"dfs.web.authentication.kerberos.principal": principal(webService),
		"dfs.web.authentication.kerberos.keytab":    keytab(webService),

		// Short enough that a test notices a token that nobody renews.
		"dfs.namenode.delegation.token.renew-interval": "60000",
	}
	if lifetime := os.Getenv("LAB_TOKEN_LIFETIME"); lifetime != "" {
		settings["dfs.namenode.delegation.token.max-lifetime"] = lifetime
	}
	return settings
}

func secureYARNSettings() properties {
	return properties{
		"yarn.http.policy": "HTTPS_ONLY",
		"yarn.acl.enable":  "true",
		"yarn.admin.acl":   yarnUser,

		"yarn.resourcemanager.principal": principal(yarnUser),
		"yarn.resourcemanager.keytab":    keytab(yarnUser),
		"yarn.nodemanager.principal":     principal(yarnUser),
		"yarn.nodemanager.keytab":        keytab(yarnUser),

		"yarn.log-aggregation-enable":         "true",
		"yarn.nodemanager.remote-app-log-dir": aggregatedLogs,
	}
}
