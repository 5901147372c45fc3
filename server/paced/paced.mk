# The load generator that docs/paced.md describes. TLS needs libssl-dev (dnf: openssl-devel).
PACED_FLAGS ?= -O2
PACED_TLS = $(shell $(CC) -E -include openssl/ssl.h -x c /dev/null >/dev/null 2>&1 \
	&& echo -lssl -lcrypto || echo -DNO_TLS)

# Rewritten only when the settings differ, so that installing OpenSSL's headers rebuilds.
$(BUILD)/paced.settings: FORCE
	@mkdir -p $(@D)
	@now='$(CC) $(PACED_FLAGS) $(PACED_TLS)'; echo "$$now" | cmp -s - $@ || echo "$$now" > $@

$(BUILD)/paced: $(wildcard paced/*.[ch] src/base/*.h) src/base/address.c $(BUILD)/paced.settings
	$(CC) $(LANGUAGE) -pthread -g $(PACED_FLAGS) $(filter %.c,$^) -o $@.new $(PACED_TLS) -lm
	mv $@.new $@
