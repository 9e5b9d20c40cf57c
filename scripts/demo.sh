#!/bin/sh
# Applies examples/local in a temporary folder, computes, prints the counts and destroys.
# Usage: demo.sh TERRAFORM PYTHON, from the repository's root, after make build.
set -eu
terraform=$1 python=$2 root=$PWD

work=$(mktemp -d)
cp examples/local/main.tf "$work"
mkdir "$work/terraform.d"
ln -s "$root/dist/mirror" "$work/terraform.d/plugins"
# An empty CLI configuration, so that a user's own cannot hide this mirror.
: >"$work/terraformrc"
export TF_CLI_CONFIG_FILE="$work/terraformrc" TF_IN_AUTOMATION=1
export TF_VAR_python="$python" TF_VAR_state_dir="$work/state"
cd "$work"

step() { printf '\n== %s\n' "$*"; }
finish() {
	step "terraform destroy"
	"$terraform" destroy -auto-approve -compact-warnings | grep -E 'Destruction|Destroy complete'
	rm -r "$work"
}

"$terraform" init >/dev/null
trap finish EXIT
trap 'exit 130' INT TERM

step "terraform apply"
"$terraform" apply -auto-approve
cluster=$("$terraform" output -raw cluster_id)

step "daskctl run -- python compute.py"
"$root/dist/bin/daskctl" run "$cluster" -- "$python" "$root/examples/local/compute.py"

step "daskctl status"
"$root/dist/bin/daskctl" status "$cluster"

step "The data sources, read again"
"$terraform" apply -refresh-only -auto-approve >/dev/null
"$terraform" output
