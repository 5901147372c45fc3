# Builds jsond. docs/server.md describes the variables.
BUILD ?= build
OPT ?= 3
MARCH ?= native
LTO ?= on
PGO ?= off

one_of = $(if $(filter $(2),$($(1))),,$(error $(1) is '$($(1))': use one of $(2)))
$(call one_of,OPT,0 1 2 3)
$(call one_of,MARCH,native generic)
$(call one_of,LTO,on off)
$(call one_of,PGO,on off)

LANGUAGE := -std=gnu11 -D_GNU_SOURCE -Isrc -Wall -Wextra -Wshadow
NATIVE := $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),-mcpu=native,-march=native)
# Frame pointers and symbols stay in every build: flame graphs need both.
FLAGS := $(LANGUAGE) -pthread -O$(OPT) -g -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer \
	$(if $(filter native,$(MARCH)),$(NATIVE)) $(if $(filter on,$(LTO)),-flto=auto) $(CFLAGS)
SOURCES := $(wildcard src/*/*.c)
HEADERS := $(wildcard src/*/*.h)

.PHONY: all bench lint format clean FORCE
all: $(BUILD)/jsond

# Rewritten only when the settings differ, so that changing a variable rebuilds.
$(BUILD)/settings: FORCE
	@mkdir -p $(BUILD)
	@echo '$(CC) $(FLAGS) $(LDFLAGS) $(PGO)' | cmp -s - $@ || \
		echo '$(CC) $(FLAGS) $(LDFLAGS) $(PGO)' > $@

# GCC names profiles after the output, so both PGO builds write to the same file.
$(BUILD)/jsond: $(SOURCES) $(HEADERS) $(BUILD)/settings $(if $(filter on,$(PGO)),$(BUILD)/train)
ifeq ($(PGO),on)
	rm -f $(BUILD)/*.gcda
	$(CC) $(FLAGS) -fprofile-generate $(SOURCES) -o $@.new $(LDFLAGS)
	cd $(BUILD) && ./train ./jsond.new
	$(CC) $(FLAGS) -fprofile-use -fprofile-partial-training -Werror=missing-profile \
		$(SOURCES) -o $@.new $(LDFLAGS)
else
	$(CC) $(FLAGS) $(SOURCES) -o $@.new $(LDFLAGS)
endif
	mv $@.new $@

$(BUILD)/train: train/train.c src/base/fail.c $(BUILD)/settings
	$(CC) $(LANGUAGE) $(filter %.c,$^) -o $@

# Only the transports benchmark needs a library, so the floor is built without it.
bench: $(BUILD)/floor
	@if $(CC) -E -include xxhash.h -x c /dev/null >/dev/null 2>&1; then \
		$(MAKE) --no-print-directory $(BUILD)/transports; \
	else \
		echo 'Left out the transports benchmark: it needs libxxhash-dev (dnf: xxhash-devel).'; \
	fi

FLOOR_SHARES := base/address base/burn base/cpus base/fail base/options http/scan loops/batch \
	loops/ring start/flags start/listener start/tuning
$(BUILD)/floor: bench/floor.c $(FLOOR_SHARES:%=src/%.c) $(HEADERS) $(BUILD)/settings
	$(CC) $(FLAGS) $(filter %.c,$^) -o $@ $(LDFLAGS)

-include bench/transports/transports.mk
-include paced/paced.mk

# One clang-tidy for each file: version 14 carries state from one file to the next.
ALL_C := $(shell find . $(ALSO_IN) -name '*.[ch]' -not -path './build/*' | sort)
lint:
	@clang-format --dry-run -Werror $(ALL_C)
	@echo $(filter %.c,$(ALL_C)) | tr ' ' '\n' | xargs -P2 -I{} clang-tidy --quiet {} -- $(LANGUAGE)

format:
	clang-format -i $(ALL_C)

clean:
	cd $(BUILD) && rm -f jsond floor transports paced paced.settings train train.log settings *.gcda
