PG_CONFIG ?= pg_config

# Building from another directory works: make -f path/to/Makefile
top := $(dir $(firstword $(MAKEFILE_LIST)))
EXTENSION_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(top)control/cdc_decoder.control)
objects_of = $(patsubst $(top)%.c,%.o,$(sort $(wildcard $(addprefix $(top),$(1)))))

STAGES = catalog table format compaction rules capture backfill worker api
MODULE_big = cdc_decoder
OBJS = cdc_decoder.o $(call objects_of,$(STAGES:%=src/%/*.c))

MODULEDIR = extension
EXTENSION_SCRIPT = cdc_decoder--$(EXTENSION_VERSION).sql
DATA = control/cdc_decoder.control $(patsubst $(top)%,%,$(wildcard $(top)control/cdc_decoder--*--*.sql))
DATA_built = $(EXTENSION_SCRIPT)

# Each destination has a program of its own. All but Kafka's are built if their library is found.
has = $(shell pkg-config --exists $(1) 2>/dev/null && echo yes)

# libduckdb has no file for pkg-config. DUCKDB is the directory with its include/ and lib/.
DUCKDB ?= $(patsubst %/include/duckdb.h,%,$(firstword $(wildcard /usr/local/include/duckdb.h /usr/include/duckdb.h)))
DESTINATIONS ?= $(if $(call has,libcurl),files $(if $(DUCKDB),parquet $(if $(call has,avro-c jansson),iceberg))) \
	kafka $(if $(call has,libmariadb),mysql) $(if $(call has,libnats),nats) \
	$(if $(wildcard $(shell $(PG_CONFIG) --includedir)/libpq-fe.h),postgresql)
SHIPPERS := $(DESTINATIONS:%=cdc_shipper_%)
shipper_objects = $(call objects_of,src/shipper/*.c $(1:%=src/shipper/%/*.c))

REGRESS = $(sort $(basename $(notdir $(wildcard $(top)sql/*.sql))))
REGRESS_OPTS = --encoding=UTF8 --no-locale --load-extension=cdc_decoder

# Only entry points are exported, which PostgreSQL arranges by itself from 16 on.
PG_CPPFLAGS = -I$(top)src -DCDC_VERSION='"$(EXTENSION_VERSION)"' \
	-DPGDLLEXPORT='__attribute__((visibility("default")))'
PG_CFLAGS = -fvisibility=hidden $(OPTFLAGS)
SHLIB_LINK = -lcrypto -lz -lm

# A row passes through many small functions in many files. OPTFLAGS= builds without these.
OPTFLAGS ?= -O3 -flto=auto -fno-plt

# libdeflate is over twice as fast as zlib. LIBDEFLATE=no builds without it.
LIBDEFLATE ?= $(call has,libdeflate)
ifeq ($(LIBDEFLATE),yes)
PG_CPPFLAGS += -DCDC_LIBDEFLATE
SHLIB_LINK += -ldeflate
endif

PG_CPPFLAGS += -isystem $(shell $(PG_CONFIG) --includedir)
PG_CPPFLAGS += $(patsubst -I%,-idirafter %,$(shell pkg-config --cflags-only-I libmariadb 2>/dev/null))
PG_CPPFLAGS += $(DUCKDB:%=-idirafter %/include)

ifdef WERROR
PG_CPPFLAGS += -isystem $(shell $(PG_CONFIG) --includedir-server)
PG_CFLAGS += -Wall -Wextra -Wno-unused-parameter -Werror
endif

ALL_OBJS = $(OBJS) $(call shipper_objects,*) tests/embedded_broker.o bench/null_shipper.o
EXTRA_CLEAN = $(SHIPPERS) embedded_broker null_shipper $(ALL_OBJS) $(ALL_OBJS:.o=.d)

# Nothing here is worth inlining into a query.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

all: $(SHIPPERS)

$(ALL_OBJS): %.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<
-include $(ALL_OBJS:.o=.d)

$(EXTENSION_SCRIPT): $(sort $(wildcard $(top)control/parts/*.sql))
	cat $^ > $@

cdc_shipper_kafka: $(call shipper_objects,kafka)
cdc_shipper_nats: $(call shipper_objects,nats)
cdc_shipper_mysql: $(call shipper_objects,rows table mysql)
cdc_shipper_postgresql: $(call shipper_objects,rows table postgresql)
cdc_shipper_files: $(call shipper_objects,rows store files)
cdc_shipper_parquet: $(call shipper_objects,rows store files duck parquet)
cdc_shipper_iceberg: $(call shipper_objects,rows store duck iceberg)
embedded_broker: tests/embedded_broker.o
null_shipper: $(call shipper_objects,) bench/null_shipper.o

# Its directory may have its own OpenSSL, which we must not get, and its own libstdc++, which it must.
DUCKDB_LINK = $(DUCKDB)/lib/libduckdb.so -Wl,--allow-shlib-undefined,--enable-new-dtags \
	-Wl,-rpath,$(shell pkg-config --variable=libdir libcrypto):$(DUCKDB)/lib

cdc_shipper_kafka embedded_broker: CLIENT = -lrdkafka
cdc_shipper_nats: CLIENT = $(shell pkg-config --libs libnats)
cdc_shipper_mysql: CLIENT = $(shell pkg-config --libs libmariadb)
cdc_shipper_postgresql: CLIENT = -lpq
cdc_shipper_files: CLIENT = -lcurl -lz
cdc_shipper_parquet: CLIENT = $(DUCKDB_LINK) -lcurl -lz
cdc_shipper_iceberg: CLIENT = $(DUCKDB_LINK) -lcurl -lavro -ljansson
$(SHIPPERS) embedded_broker null_shipper:
	$(CC) $(CFLAGS) -pthread -o $@ $^ $(LDFLAGS) $(CLIENT) -lcrypto

install: install-shippers
install-shippers: $(SHIPPERS) installdirs
	$(INSTALL_PROGRAM) $(SHIPPERS) '$(DESTDIR)$(pkglibdir)/'

uninstall: uninstall-shippers
uninstall-shippers:
	rm -f '$(DESTDIR)$(pkglibdir)'/cdc_shipper_* '$(DESTDIR)$(datadir)/extension'/cdc_decoder--*.sql

# The tests deliver to the brokers in CDC_BROKERS, or else to an embedded one.
ifndef CDC_BROKERS
installcheck: embedded_broker
pg_regress_installcheck := $(subst $(top_builddir)/src/test,./embedded_broker $(top_builddir)/src/test,$(pg_regress_installcheck))
endif

bench:
	PG_CONFIG='$(PG_CONFIG)' $(top)bench/run $(BENCH_OPTS)

# The source archive for PGXN, of what is committed.
dist:
	git -C $(top) archive --prefix=cdc_decoder-$(EXTENSION_VERSION)/ \
		--output=$(CURDIR)/cdc_decoder-$(EXTENSION_VERSION).zip HEAD

# Debian's packages, of the same, in build/deb. With DUCKDB, also that for Parquet and Iceberg.
deb:
	rm -rf build/deb && mkdir -p build/deb/source
	git -C $(top) archive HEAD | tar -x -C build/deb/source
	cd build/deb/source && touch debian/control && pg_buildext updatecontrol && \
		MAKEFLAGS= DUCKDB='$(DUCKDB)' dpkg-buildpackage --build=binary --no-sign \
			$(if $(DUCKDB),--build-profiles=pkg.cdc-decoder.duckdb)

.PHONY: install-shippers uninstall-shippers bench dist deb
