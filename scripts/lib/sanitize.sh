# shellcheck shell=bash
# Makes later builds and servers use AddressSanitizer and UBSan.
#
# The extension and its shippers are instrumented, and the server is not.  So an
# overrun that stays inside one block of a memory context goes unseen.

findings=$scratch/findings
install -d -m 777 "$findings"

export COPT="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer" OPTFLAGS=
export UBSAN_OPTIONS=log_path=$findings/ubsan:print_stacktrace=1

# Tests measure memory, and send a shipper SIGSEGV.  The server measures its own stack.
export ASAN_OPTIONS=log_path=$findings/asan:detect_leaks=0:quarantine_size_mb=8:handle_segv=0:detect_stack_use_after_return=0

# Left to start at the first malloc(), which a library makes inside newlocale(), it deadlocks.
"$cc" -shared -fPIC -Wl,-z,initfirst -o "$scratch/asan_first.so" -x c - <<-END
	void __asan_init(void);
	__attribute__((constructor)) static void first(void) { __asan_init(); }
END
CDC_PRELOAD="$("$cc" -print-file-name=libasan.so) $scratch/asan_first.so"
export CDC_PRELOAD

sanitizers_are_silent() {
	! find "$findings" -type f -exec cat {} + | grep .
}
