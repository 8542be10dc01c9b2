# Each target first installs the system packages that it lacks. See docs/building.md.

CACHE ?= $(CURDIR)/.cache
CONDA_ENV ?= $(CACHE)/conda
TARBALL := proflik_$(shell sed -n 's/^Version: //p' DESCRIPTION).tar.gz
MANIFEST := --manifest-path src/rust/Cargo.toml

export PATH := $(PATH):$(HOME)/.cargo/bin
export CARGO_TARGET_DIR ?= $(CACHE)/target
export PROFLIK_CACHE := $(CARGO_TARGET_DIR)
export R_LIBS := $(CACHE)/library$(if $(R_LIBS),:$(R_LIBS))

.PHONY: demo test lint fixtures docs site build tarball clean
.PHONY: check check-conda check-install check-platforms test-arm
.NOTPARALLEL:

demo: setup-run build
	Rscript tools/demo.R demo-output

test: setup-test build
	@Rscript tools/test.R

lint: setup-lint build
	cargo fmt --all --check $(MANIFEST)
	cargo clippy --workspace --all-targets --locked $(MANIFEST) -- -D warnings
	shellcheck -x configure configure.win cleanup cleanup.win tools/*.sh bench/*.sh .ci/run
	Rscript tools/lint.R

fixtures: setup-test build
	Rscript tools/write-fixtures.R

docs: setup-lint
	Rscript -e 'roxygen2::roxygenise(load_code = "source")'

site: setup-site build
	Rscript tools/site.R

build: setup-run
	@mkdir -p "$(CACHE)/library"
	R CMD INSTALL --clean --library="$(CACHE)/library" .

tarball: setup-check
	sh tools/tarball.sh

check: tarball
	sh tools/check.sh $(TARBALL) "$(CACHE)/check"

check-conda: tarball
	sh tools/check-conda.sh $(TARBALL) "$(CACHE)/check-conda" "$(CONDA_ENV)"

check-install: tarball setup-install
	sh tools/check-install.sh $(TARBALL)

check-platforms: setup-platforms
	sh tools/check-platforms.sh "$(CACHE)/platforms"

test-arm: setup-arm
	sh tools/test-arm.sh "$(CACHE)/platforms" $(TESTS)

clean:
	rm -rf .cache demo-output site $(TARBALL)

setup-%:
	@sh tools/setup.sh $*
