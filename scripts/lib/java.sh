# shellcheck shell=bash
# Provides the class paths of the peers that run on Java.

oldest_java=25
oldest_maven=3.10

# Debian 12 has neither this Java nor the Maven that pom.xml asks for, so they are not installed.
need_java() {
	local version

	version=$(javac --version 2>/dev/null | grep -oE '[0-9]+' | sed -n 1p) || true
	((${version:-0} >= oldest_java)) ||
		die "this needs a JDK of Java $oldest_java or later in PATH, and found ${version:-none}"
}

# need_jars PROFILE: leaves that profile of pom.xml in build/PROFILE/jars, from Maven Central.
need_jars() {
	local pom=$repo/scripts/lib/pom.xml jars=$repo/build/$1/jars maven

	need_java
	mkdir -p "${jars%/*}"
	(
		flock 9
		cmp -s "$pom" "$jars/pom.xml" && exit

		maven=$(mvn --version 2>/dev/null | grep -oP 'Apache Maven \K[0-9.]+') || true
		printf '%s\n' "$oldest_maven" "${maven:-0}" | sort --check=quiet --version-sort ||
			die "this needs Maven $oldest_maven or later in PATH, and found ${maven:-none}"
		say "Fetching the jars for $1"
		rm -rf "$jars"
		quietly mvn --batch-mode --quiet --file "$pom" --activate-profiles "$1" -DoutputDirectory="$jars" \
			enforcer:enforce dependency:copy-dependencies
		cp "$pom" "$jars/pom.xml"
	) 9>"$jars.lock"
}
