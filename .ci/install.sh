# shellcheck shell=bash
# Source this to install the tools and clients that the checks use.

missing=()
for package in busybox-static chromium curl git make maven podman postgresql-client python3-pytest python3-venv ripgrep runc sqlite3; do
	dpkg -s "$package" >/dev/null 2>&1 || missing+=("$package")
done
if ((${#missing[@]})); then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
fi

# Debian's bubblewrap is too old. The tools go where an unprivileged test can run them.
tools=/opt/paddock-ci
if [ ! -x "$tools/env/bin/golangci-lint" ] || [ ! -x "$tools/env/bin/bwrap" ]; then
	micromamba create -q -y -p "$tools/env" -c conda-forge golangci-lint=2.12.2 'bubblewrap>=0.11'
fi
[ -x "$tools/env/bin/actionlint" ] || micromamba install -q -y -p "$tools/env" -c conda-forge actionlint=1.7.12
[ -x "$tools/env/bin/oauth2-proxy" ] || micromamba install -q -y -p "$tools/env" -c conda-forge oauth2-proxy=7.15.1
mkdir -p "$tools/bin"
ln -sf "$tools/env/bin/"{actionlint,bwrap,golangci-lint,oauth2-proxy} "$tools/bin/"
if [ ! -x "$tools/bin/uv" ]; then
	python3 -m pip install -q --target "$tools/uv" uv
	ln -sf "$tools/uv/bin/uv" "$tools/bin/"
fi
[ -x "$tools/bin/pnpm" ] || npm install --silent --global --prefix "$tools" pnpm@10
export PATH=$tools/bin:$PATH

make test-clients
