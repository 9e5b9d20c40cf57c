PYTHON ?= python3
PREFIX ?= $(HOME)/.local
# More arguments for go test, such as TESTFLAGS='-run Drain -v'.
TESTFLAGS ?=
# What make dist builds for, and the folder that it adds the release to.
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64
RELEASE_DIR ?= dist/release

VERSION := $(shell sed -n 's/^var Version = "\(.*\)"/\1/p' internal/version/version.go)
PLATFORM := $(shell go env GOOS)_$(shell go env GOARCH)
ADDRESS := terraform.local/daskform/dask
PACKAGE := $(ADDRESS)/$(VERSION)/$(PLATFORM)
# Without git's stamp, the same source gives the same bytes in any checkout.
BUILD := CGO_ENABLED=0 go build -buildvcs=false -ldflags='-s -w -X $(shell go list -m)/internal/version.Version=$(VERSION)'
# With the same flags everywhere, building, linting and the docs compile each package once.
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath)

# Everything that these targets install goes here.
TOOLS := .tools
VENV := $(TOOLS)/venv/bin
TFPLUGINDOCS := github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs@v0.25.0

# Terraform would otherwise ask its makers for news of later versions.
export CHECKPOINT_DISABLE := 1

# The argument is the oldest version that will do. Import by identity needs 1.12.
terraform = $(or $(TERRAFORM),$(shell $(VENV)/python scripts/find_terraform.py $(1) $(TOOLS)/terraform),$(error no Terraform to be had))
LAB_ENV = TF_ACC=1 TF_ACC_TERRAFORM_PATH="$(call terraform,1.12)" LAB_PYTHON="$(CURDIR)/$(VENV)/python" LAB_DASHBOARD="$(CURDIR)/$(TOOLS)/dashboard"

.PHONY: build install dist images demo test test-local test-kerberos test-python test-opentofu test-newest-terraform lab matrix faults bench lint docs check-docs clean

COMPILED := dist/compiled
DASKDS := $(addprefix daskd_,$(sort $(PLATFORM) linux_amd64 linux_arm64))
build_for = GOOS=$(word 1,$(subst _, ,$(1))) GOARCH=$(word 2,$(subst _, ,$(1))) $(BUILD)

# No file has these names, so they always run, and Go decides what is out of date.
compile-daskd_%:
	$(call build_for,$*) -o $(COMPILED)/daskd_$* ./cmd/daskd

compile-clients_%:
	$(call build_for,$*) -o $(COMPILED)/$*/ . ./cmd/daskctl

build: compile-clients_$(PLATFORM) $(DASKDS:%=compile-%)
	install -d dist/mirror/$(PACKAGE) dist/bin
	install $(COMPILED)/$(PLATFORM)/terraform-provider-dask dist/mirror/$(PACKAGE)/terraform-provider-dask_v$(VERSION)
	install $(DASKDS:%=$(COMPILED)/%) dist/mirror/$(PACKAGE)
	install $(COMPILED)/$(PLATFORM)/daskctl dist/bin

install: build
	install -d "$(HOME)/.terraform.d/plugins/$(PACKAGE)" "$(PREFIX)/bin"
	install dist/mirror/$(PACKAGE)/* "$(HOME)/.terraform.d/plugins/$(PACKAGE)"
	install dist/bin/daskctl "$(PREFIX)/bin"

dist: build $(PLATFORMS:%=compile-clients_%) $(addprefix compile-daskd_,$(filter-out windows_%,$(PLATFORMS)))
	dist/bin/daskctl image --bare --output "$(RELEASE_DIR)/tools/daskd_$(VERSION).tar"
	CGO_ENABLED=0 go run ./scripts/pack -version $(VERSION) -compiled $(COMPILED) \
		-provider "$(RELEASE_DIR)/$(ADDRESS)" -tools "$(RELEASE_DIR)/tools" $(PLATFORMS)

# OCI archives: daskd alone, for COPY --from, and with BASE=IMAGE one that runs.
images: build
	dist/bin/daskctl image --bare --output dist/images/daskd_$(VERSION).tar
	$(if $(BASE),dist/bin/daskctl image --base "$(BASE)" --output dist/images/dask_$(VERSION).tar)

demo: build $(TOOLS)/venv.done
	@scripts/demo.sh "$(call terraform,1.5)" "$(CURDIR)/$(VENV)/python"

# The acceptance tests mostly wait, so more of them run at once than there are cores.
GO_TEST := go test -race -count=1 -timeout=40m -p=2 -parallel=4
in_lab = $(LAB_ENV) LAB_BACKEND=$(1) $(TOOLS)/bin/lab $(1) --
# Each lab runs the tests particular to its backend, and these.
CORE := ApplyReturns|FirstTaskStarts|ScaleDownFinishes|HeadIsKilled|DeadHeadIsRepaired|EveryListener|BehindAToken
TESTS_kubernetes := Kubernetes|GKE
# Its Python has an OpenSSL on which one broken connection breaks others.
TESTS_slurm := Batch|SSH|Slurm|ATransferThatBreaks
TESTS_sge := Prologues|CanNeverRun
TESTS_yarn := YARN|WritersAt
TESTS_pbs := PBS|SevenByFour|Prologues|CanNeverRun
# These are left to `make matrix`, to keep CI under 30 minutes on 2 cores.
SLOW := DeletedObjectsHeal|QuotaIsAWait|AnAppInAnother|AnIdleHeadMakes|RolesLetPeople|GPUsAreAskedFor|AWorkingHeadIsKept|SecretIsOverQuota|PreemptionDrains
SLOW := $(SLOW)|PodsHaveTheUsersSettings|ASchedulerKilledForMemory|TwoHeadsNever|HeadThatCannotStartSaysWhy
SLOW := $(SLOW)|AHeadInAJob|SeveralLoginNodes|JobsThatWaitShow|MakesWayOnly|WhoseJobQueues
SLOW := $(SLOW)|YARNPreemption|YARNAClusterThatWorks|YARNAFileMayChange
LABS := kubernetes slurm yarn sge pbs

# Two labs run at a time, since each waits for its system's timers. The slowest go first.
test: test-local
	$(MAKE) --jobs=2 test-kubernetes test-slurm test-yarn test-kerberos test-pbs test-sge test-python

# A lab has no way out, so all that it needs is fetched first.
lab: $(TOOLS)/venv.done
	go mod download
	$(BUILD) -o $(TOOLS)/bin/lab ./acceptance/lab

test-local: $(TOOLS)/venv.done $(TOOLS)/older-dask.done $(TOOLS)/oldest.done $(TOOLS)/dashboard.done $(TOOLS)/google.done
	$(LAB_ENV) LAB_OLDEST_PYTHON="$(CURDIR)/$(TOOLS)/oldest/bin/python" LAB_OLDER_DASK="$(CURDIR)/$(TOOLS)/older-dask" \
		LAB_GOOGLE_PROVIDER="$(CURDIR)/$(TOOLS)/google" $(GO_TEST) ./... $(TESTFLAGS)

$(LABS:%=test-%): test-%: lab
	$(call in_lab,$*) $(GO_TEST) -p=1 ./acceptance ./internal/backend/batch/dialect -run '$(TESTS_$*)|$(CORE)' -skip '$(SLOW)' $(TESTFLAGS)

test-kerberos: lab
	LAB_YARN=secure LAB_TOKEN_LIFETIME=90000 $(call in_lab,yarn) $(GO_TEST) ./acceptance -run Kerberos $(TESTFLAGS)

test-python: lab $(TOOLS)/dashboard.done
	$(LAB_ENV) LAB_ENGINE=python $(GO_TEST) ./acceptance -run '$(CORE)|Shuffle|DoesNotPickle|ClientRestart|JustAfterItWasDropped|InChromium' $(TESTFLAGS)

# The core, and all that depends on how a Terraform installs and calls a provider.
ANY_TERRAFORM := $(CORE)|Installed|ASavedPlan|ProviderUpgrade

test-opentofu: TERRAFORM = $(CURDIR)/$(TOOLS)/opentofu/bin/tofu
test-newest-terraform: TERRAFORM = $(CURDIR)/$(TOOLS)/newest-terraform/bin/terraform
# The testing framework's default address for a provider is one that OpenTofu refuses.
test-opentofu: export TF_ACC_PROVIDER_HOST = registry.opentofu.org
test-opentofu: export TF_ACC_PROVIDER_NAMESPACE = hashicorp
test-opentofu test-newest-terraform: test-%: $(TOOLS)/venv.done
	$(VENV)/python scripts/conda_install.py $(TOOLS)/$* $(TOOLS)/$* $(patsubst newest-%,%,$*)
	"$(TERRAFORM)" version
	$(LAB_ENV) $(GO_TEST) ./acceptance -run '$(ANY_TERRAFORM)' $(TESTFLAGS)

faults: $(TOOLS)/venv.done
	$(LAB_ENV) LAB_FAULTS=30m go test -count=1 -timeout=60m ./acceptance -run UnderFaults -v $(TESTFLAGS)

matrix: test-opentofu test-newest-terraform
	for engine in python go; do LAB_ENGINE=$$engine $(MAKE) test-local $(LABS:%=test-%) test-kerberos CORE=. SLOW= || exit; done

GO_BENCH := go test -run='^$$' -bench=. -benchtime=1x -timeout=60m -p=1
bench: lab $(TOOLS)/dashboard.done $(TOOLS)/operator.done $(TOOLS)/frisky.done $(TOOLS)/dask-yarn.done
	$(LAB_ENV) LAB_FRISKY="$(CURDIR)/$(TOOLS)/frisky" $(GO_BENCH) ./acceptance ./runtime/scheduler ./runtime/scheduler/state ./runtime/control ./runtime/head
	$(call in_lab,kubernetes) env LAB_OPERATOR="$(CURDIR)/$(TOOLS)/operator" $(GO_BENCH) ./acceptance
	$(call in_lab,slurm) $(GO_BENCH) -bench='BesideJobqueue|Commands' ./acceptance
	$(call in_lab,sge) $(GO_BENCH) -bench=Commands ./acceptance
	$(call in_lab,pbs) $(GO_BENCH) -bench=Commands ./acceptance
	$(call in_lab,yarn) env LAB_DASK_YARN="$(CURDIR)/$(TOOLS)/dask-yarn" $(GO_BENCH) -bench='BesideDaskYARN|Commands' ./acceptance

# The linter's cache holds whole paths, so one shared with another checkout gives that one's findings.
lint: $(TOOLS)/lint.done
	GOLANGCI_LINT_CACHE="$(CURDIR)/$(TOOLS)/lint-cache" CGO_ENABLED=0 $(TOOLS)/lint/bin/golangci-lint run
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	"$(call terraform,1.12)" fmt -check -diff -recursive examples
	GOOS=darwin go vet ./internal/backend/local ./internal/backend/batch/... ./internal/backend/yarn/... ./runtime/...
	GOOS=windows go vet ./internal/backend/local ./internal/backend/batch ./internal/backend/yarn

DOCS_DIR := docs
docs: $(TOOLS)/venv.done
	PATH="$$(dirname "$(call terraform,1.12)"):$$PATH" \
		CGO_ENABLED=0 go run $(TFPLUGINDOCS) generate --provider-name dask --rendered-website-dir $(DOCS_DIR) >/dev/null

check-docs:
	$(MAKE) docs DOCS_DIR=$(TOOLS)/docs
	diff -ru docs $(TOOLS)/docs || { echo "docs/ is out of date: run make docs"; exit 1; }

clean:
	rm -rf dist $(TOOLS)

$(TOOLS)/venv.done: requirements.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "Dask needs Python 3.10 or later: set PYTHON")'
	$(PYTHON) -m venv $(TOOLS)/venv
	$(VENV)/python -m pip install --quiet --disable-pip-version-check -r requirements.txt
	touch $@

# A real second release, for the tests of mismatched versions.
$(TOOLS)/older-dask.done: $(TOOLS)/venv.done
	$(VENV)/python -m pip install --quiet --disable-pip-version-check --upgrade --no-deps \
		--target $(TOOLS)/older-dask dask==2026.7.1 distributed==2026.7.1
	touch $@

$(TOOLS)/dashboard.done: requirements-dashboard.txt $(TOOLS)/venv.done
	$(VENV)/python -m pip install --quiet --disable-pip-version-check --upgrade --no-deps --target $(TOOLS)/dashboard -r $<
	touch $@

# For validating the examples that use it.
$(TOOLS)/google.done: $(TOOLS)/venv.done
	$(VENV)/python scripts/conda_install.py $(TOOLS)/google $(TOOLS)/google terraform-provider-google==7.33.0
	touch $@

$(TOOLS)/oldest.done: requirements-oldest.txt
	$(PYTHON) -m venv $(TOOLS)/oldest
	$(TOOLS)/oldest/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

# The peer of the benchmark on Kubernetes.
$(TOOLS)/operator.done: requirements.txt
	$(PYTHON) -m venv $(TOOLS)/operator
	$(TOOLS)/operator/bin/python -m pip install --quiet --disable-pip-version-check dask-kubernetes==2026.3.0 distributed==2026.8.0
	touch $@

# The peer of the benchmark on YARN, with the last Dask that it can import. Containers run it, so it has its own Python.
$(TOOLS)/dask-yarn.done: $(TOOLS)/venv.done
	$(VENV)/python scripts/conda_install.py $(TOOLS)/dask-yarn "$(CURDIR)/$(TOOLS)/dask-yarn" python=3.11 pip
	$(TOOLS)/dask-yarn/bin/python -m pip install --quiet --disable-pip-version-check --root-user-action=ignore \
		dask-yarn==0.9 skein==0.8.2 distributed==2023.9.2 protobuf==3.20.3
	touch $@

# A peer of the benchmark of programs, with the same libraries as the other columns.
$(TOOLS)/frisky.done: requirements.txt
	$(PYTHON) -m venv $(TOOLS)/frisky
	$(TOOLS)/frisky/bin/python -m pip install --quiet --disable-pip-version-check frisky==0.7.2 -r $<
	touch $@

$(TOOLS)/lint.done: $(TOOLS)/venv.done Makefile
	$(VENV)/python -m pip install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0 types-PyYAML==6.0.12.20261230
	$(VENV)/python scripts/conda_install.py $(TOOLS)/lint $(TOOLS)/lint golangci-lint==2.12.2
	touch $@
