#!/bin/sh
# Builds the release archives and their checksums into dist/.
#
#   scripts/release.sh [VERSION [OS/ARCH...]]
#
# VERSION defaults to `git describe`. It needs go, git, tar and zip.
#
# For binaries that can upgrade themselves, set both of these:
#   RELEASE_URL  the folder in which the latest release's files will always be
#   RELEASE_KEY  the private key, the same for every release: go run ./scripts/sign new
set -eu
cd "$(dirname "$0")/.."

# Of all the programs that run below, only the signer gets the key.
key=${RELEASE_KEY-}
url=${RELEASE_URL-}
unset RELEASE_KEY

name=whatsapp-channel
max_bytes=30000000
version=${1:-$(git describe --tags --always --dirty)}
case $version in *[!A-Za-z0-9._+-]*)
	echo "release: a version has only letters, digits and ._+- in it, unlike '$version'" >&2
	exit 2
	;;
esac
[ $# -eq 0 ] || shift
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

# The source archive has every file that git does not ignore, committed or not.
if [ -n "$key" ] && holders=$(printf '%s\n' "$key" | git grep --untracked -lFf -); then
	echo "release: the private key is in $holders, which would be published. Move it out of this folder" >&2
	exit 1
fi

source_name=${name}_${version}_source
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
mkdir "$work/dist"
# COPYFILE_DISABLE keeps macOS from adding its ._ files to archives.
export CGO_ENABLED=0 COPYFILE_DISABLE=1

stamps="-X $name/internal/upgrade.Version=$version"
if [ -n "$url$key" ]; then
	go build -trimpath -o "$work/sign" ./scripts/sign
	public=$(RELEASE_KEY=$key "$work/sign" public "$version" "$url")
	stamps="$stamps -X $name/internal/upgrade.address=$url -X $name/internal/upgrade.publicKey=$public"
else
	echo "release: without RELEASE_URL and RELEASE_KEY, nothing is signed and the binaries cannot upgrade themselves" >&2
fi

# notices prints the licence of everything that is linked for GOOS and GOARCH.
notices() {
	cat <<-END
		$name $version

		The program's own source is under the MIT licence: see LICENSE.

		This binary includes go.mau.fi/libsignal, which is under the GNU General Public
		License, version 3. The binary as a whole is therefore distributed under that
		licence, whose text is below, and comes with no warranty. It also includes
		whatsmeow and go.mau.fi/util, which are under the Mozilla Public License 2.0.

		The complete source, with that of every library, is $source_name.tar.gz,
		which is published beside this archive. Whoever passes on the binary must offer it too.
	END
	{
		echo "Go $(go env GOVERSION) $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' . | sort -u
	} | while read -r module release dir; do
		# Some packages of Go keep its licence one folder up.
		[ "$module" != Go ] || [ -f "$dir/LICENSE" ] || dir=$dir/..
		found=
		for file in "$dir"/LICEN[CS]E* "$dir"/COPYING* "$dir"/NOTICE* "$dir"/PATENTS; do
			[ -f "$file" ] || continue
			found=yes
			printf '\n======== %s %s: %s\n\n' "$module" "$release" "${file##*/}"
			cat "$file"
		done
		[ -n "$found" ] || { echo "release: $module has no licence file" >&2 && exit 1; }
	done
}

build() (
	export GOOS="${1%/*}" GOARCH="${1#*/}"
	folder=${name}_${version}_${GOOS}_$GOARCH
	binary=$work/$folder/$name$(go env GOEXE)
	go build -trimpath -ldflags "-s -w $stamps" -o "$binary" .
	bytes=$(($(wc -c <"$binary")))
	echo "$1: $bytes bytes"
	[ "$bytes" -le $max_bytes ] || { echo "release: that is over the limit of $max_bytes" >&2 && exit 1; }
	notices >"$work/$folder/NOTICES.txt"
	cp -R LICENSE README.md CHANGELOG.md access.example.json .mcp.example.json docs "$work/completions" "$work/$folder"
	cd "$work"
	if [ "$GOOS" = windows ]; then
		zip -qr "dist/$folder.zip" "$folder"
	else
		tar -czf "dist/$folder.tar.gz" "$folder"
	fi
)

mkdir "$work/completions" "$work/$source_name"
go build -trimpath -o "$work/$name" .
for shell in bash zsh fish; do
	"$work/$name" completion $shell >"$work/completions/$name.$shell"
done
"$work/$name" completion powershell >"$work/completions/$name.ps1"

for target; do
	build "$target"
done

git ls-files -z --cached --others --exclude-standard | tar -cf "$work/own.tar" --null -T -
tar -xf "$work/own.tar" -C "$work/$source_name"
go mod vendor -o "$work/$source_name/vendor"
tar -czf "$work/dist/$source_name.tar.gz" -C "$work" "$source_name"

sum=$(command -v sha256sum) || sum="shasum -a 256"
(cd "$work/dist" && $sum "$name"_* >SHA256SUMS)
[ -z "$key" ] || RELEASE_KEY=$key "$work/sign" sums "$version" <"$work/dist/SHA256SUMS" >"$work/dist/SHA256SUMS.signed"
rm -rf dist
mv "$work/dist" dist
cat dist/SHA256SUMS
