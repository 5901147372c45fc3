# The load generator that docs/paced.md describes. It does without a library that is missing.
PACED_FLAGS ?= -O2
if_header = $(shell $(CC) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo $(2) || echo $(3))
PACED_TLS = $(call if_header,openssl/ssl.h,-lssl -lcrypto,-DNO_TLS)
PACED_HTTP2 = $(call if_header,nghttp2/nghttp2.h,-lnghttp2,-DNO_HTTP2)
PACED_ZLIB = $(call if_header,zlib.h,-lz,-DNO_ZLIB)
PACED_LIBRARIES = $(PACED_TLS) $(PACED_HTTP2) $(PACED_ZLIB)

# Rewritten only when the settings differ, so that installing a library's headers rebuilds.
$(BUILD)/paced.settings: FORCE
	@mkdir -p $(@D)
	@now='$(CC) $(PACED_FLAGS) $(PACED_LIBRARIES)'; echo "$$now" | cmp -s - $@ || echo "$$now" > $@

$(BUILD)/paced: $(wildcard paced/*.[ch] src/base/*.h) src/base/address.c $(BUILD)/paced.settings
	$(CC) $(LANGUAGE) -pthread -g $(PACED_FLAGS) $(filter %.c,$^) -o $@.new $(PACED_LIBRARIES) -lm
	mv $@.new $@
