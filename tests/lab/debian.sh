# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Packages and compilers of Debian releases other than the host's. The lab reads
# each suite with lists of its own, so the host's apt sources stay as they are.

# What building a kernel and its modules needs.
TOOLCHAIN=(bash bc binutils bison coreutils cpio dash diffutils findutils flex gcc grep gzip kmod
	libc6-dev libdw-dev libelf-dev libssl-dev lz4 make mawk pahole perl python3 rsync sed sparse
	tar xz-utils zstd)

host_release() {
	sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# shellcheck disable=SC2016 # apt expands the variable
debian_mirror() {
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' "Codename: $(host_release)" |
		awk '!n++' | grep . || die "apt knows no Debian mirror: run apt-get update"
}

# A suite such as "trixie-sources" has that release's source packages.
update_suite() {
	local suite=$1 dir=$2 type=deb

	[[ $suite != *-sources ]] || type='deb-src'
	[[ ! $dir/updated -nt /var/lib/apt/lists ]] || return 0
	mkdir -p "$dir"/{lists,archives}/partial "$dir/empty"
	: >"$dir/status"
	echo "$type [arch=amd64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
		"$(debian_mirror) ${suite%-sources} main" >"$dir/sources.list"
	cat >"$dir/apt.conf" <<-END
		Dir::State "$dir"; Dir::State::Lists "$dir/lists"; Dir::State::status "$dir/status";
		Dir::Cache "$dir"; Dir::Cache::pkgcache "pkgcache.bin";
		Dir::Etc::SourceList "$dir/sources.list"; Dir::Etc::SourceParts "$dir/empty";
		Dir::Etc::Preferences "$dir/empty/none"; Dir::Etc::PreferencesParts "$dir/empty";
		APT::Sandbox::User "$(id -un)"; APT::Install-Recommends "false";
		Acquire::Languages "none";
		#clear APT::Update;
	END
	apt-get -c "$dir/apt.conf" -qq --error-on=any update >&2 || die "could not fetch the lists of $suite"
	touch "$dir/updated"
}

# suite_apt SUITE get|cache ARGUMENT...: apt, on a machine that has only that suite
# and nothing installed. The lists are fetched again whenever the host's have been.
suite_apt() {
	local dir=$CACHE/apt/$1

	locked "$dir" update_suite "$1" "$dir" || return
	"apt-$2" -c "$dir/apt.conf" "${@:3}"
}

# remembered NAME COMMAND...: COMMAND's output, kept until the host's apt lists change.
remembered() {
	local file=$CACHE/versions/$1 answer

	if [[ ! -s $file || /var/lib/apt/lists -nt $file ]]; then
		answer=$("${@:2}") || return
		mkdir -p "$CACHE/versions"
		echo "$answer" >"$file.$BASHPID"
		mv "$file.$BASHPID" "$file"
	fi
	echo "$(<"$file")"
}

# candidate_version SUITE PACKAGE
candidate_version() {
	suite_apt "$1" cache policy "$2" | awk '$1 == "Candidate:" && $2 != "(none)" { print $2 }' |
		grep . || die "Debian's $1 has no package $2"
}

# dependencies SUITE REGEX PACKAGE...: those that they name directly and that match.
dependencies() {
	suite_apt "$1" cache depends "${@:3}" | awk -v wanted="$2" '$1 == "Depends:" && $2 ~ wanted { print $2 }'
}

# unpack_packages SUITE DIR PACKAGE...: no script of theirs runs.
unpack_packages() {
	local suite=$1 dir=$2 deb

	mkdir -p "$dir/.debs"
	(cd "$dir/.debs" && suite_apt "$suite" get -qq download "${@:3}") ||
		die "could not download from $suite; if its packages have moved on, run apt-get update"
	for deb in "$dir"/.debs/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -C "$dir" -x --keep-directory-symlink --no-same-owner ||
			die "could not unpack $deb"
	done
	rm -r "$dir/.debs"
}

# merge_usr DIR: give DIR the links from /lib to /usr/lib and so on, as Debian has them.
merge_usr() {
	local folder

	for folder in bin sbin lib lib64; do
		mkdir -p "$1/usr/$folder"
		ln -s "usr/$folder" "$1/$folder"
	done
}

unpack_toolchain() {
	local release=$1 dir=$2 packages

	say "Unpacking the compiler of Debian $release"
	packages=$(suite_apt "$release" get -s install "${TOOLCHAIN[@]}" | awk '$1 == "Inst" { print $2 }')
	merge_usr "$dir"
	# shellcheck disable=SC2086 # a list of names
	unpack_packages "$release" "$dir" $packages
	ln -s mawk "$dir/usr/bin/awk"
	ln -s gcc "$dir/usr/bin/cc"
}

# with_unpacked_toolchain RELEASE COMMAND...: COMMAND sees a /usr that holds that
# release's packages of TOOLCHAIN, to which a caller may add with a local array.
with_unpacked_toolchain() {
	local dir

	dir=$CACHE/toolchains/$1-$(digest <<<"${TOOLCHAIN[*]}")
	cached "$dir" unpack_toolchain "$1"
	[[ -e $dir/.complete ]] || return
	bwrap --die-with-parent --dev-bind / / --ro-bind "$dir/usr" /usr --setenv PATH /usr/bin:/usr/sbin "${@:2}"
}

# with_toolchain RELEASE COMMAND...: a kernel's headers need the compiler and the C
# library of their own release, so COMMAND sees that release's /usr.
with_toolchain() {
	if [[ $1 == "$(host_release)" ]]; then
		"${@:2}"
	else
		with_unpacked_toolchain "$@"
	fi
}
