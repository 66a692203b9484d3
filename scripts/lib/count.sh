# shellcheck shell=bash
# Counts the results of test suites.

passed=0
failed=0

# counted COMMAND...
#
# Counts the lines that pg_regress (up to 15, and from 16 on) and pytest-xdist
# print for each test.  A skipped test is a failure, and so is a command that
# fails without naming a test.
counted() {
	local log=$scratch/suite.log status=0 good bad
	local old='^(test|    ) [^ ]+ +\.\.\. ' item='^\[gw[0-9]+\] \[ *[0-9]+%\] '

	"$@" 2>&1 | tee "$log" || status=$?
	good=$(grep -cE "${old}ok|^ok [0-9]|${item}PASSED" "$log") || true
	bad=$(grep -cE "${old}FAILED|^not ok [0-9]|${item}(FAILED|ERROR|SKIPPED|XFAIL)" "$log") || true
	((status == 0 || bad > 0)) || bad=1
	passed=$((passed + good))
	failed=$((failed + bad))
}

# Prints the total, and succeeds if tests ran and all of them passed.
report() {
	echo "$passed passed, $failed failed"
	((passed > 0 && failed == 0))
}
