# shellcheck shell=bash
# Installs the tools that .ci/run needs. Source it from the repository's root.

# Outside the checkout, so that a fresh clone reuses the tools. Moving them also changes the path of Cargo Lambda's
# linker, after which Cargo compiles every dependency again.
tools=${HOOKLEDGER_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/hookledger}

# need_venv NAME: makes $tools/NAME hold exactly the packages in .ci/pins/NAME.txt.
need_venv() (
    local pins=.ci/pins/$1.txt venv=$tools/$1
    mkdir -p "$tools"
    # Another checkout may be installing into the same folder.
    exec 9>"$venv.lock"
    flock 9
    if cmp -s "$pins" "$venv/pins.txt" && "$venv/bin/python" -c '' 2>/dev/null; then
        return
    fi
    echo "installing $pins in $venv"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --no-deps --requirement "$pins"
    "$venv/bin/pip" check
    # Written last, so that an interrupted install is done again.
    cp "$pins" "$venv/pins.txt"
)

# need_npm NAME: makes $tools/NAME hold exactly the packages in .ci/pins/NAME/package-lock.json.
need_npm() (
    local pins=.ci/pins/$1 folder=$tools/$1
    mkdir -p "$folder"
    exec 9>"$folder.lock"
    flock 9
    if cmp -s "$pins/package-lock.json" "$folder/node_modules/pins.json"; then
        return
    fi
    need_program npm
    echo "installing $pins in $folder"
    cp "$pins/package.json" "$pins/package-lock.json" "$folder"
    (cd "$folder" && npm ci --include=dev --ignore-scripts --no-audit --no-fund --no-update-notifier)
    cp "$pins/package-lock.json" "$folder/node_modules/pins.json"
)

# need_conda NAME: makes $tools/NAME hold the programs in .ci/pins/NAME.txt, from conda-forge.
need_conda() (
    local pins=.ci/pins/$1.txt folder=$tools/$1
    mkdir -p "$tools"
    exec 9>"$folder.lock"
    flock 9
    if cmp -s "$pins" "$folder/pins.txt"; then
        return
    fi
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is missing, and is needed for $pins: install it as its manual says" >&2
        return 1
    fi
    echo "installing $pins in $folder"
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge --file "$pins"
    cp "$pins" "$folder/pins.txt"
)

# need_program NAME: installs the Debian package NAME unless the program NAME is on the PATH.
need_program() {
    if command -v "$1" >/dev/null; then
        return
    fi
    if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
        echo "$1 is missing: install it with your package manager" >&2
        return 1
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$1"
}

# need_sam: puts sam, cargo-lambda and the Python that holds Zig first on the PATH.
need_sam() {
    need_venv sam
    export PATH=$tools/sam/bin:$PATH
    # SAM looks for a newer release of itself unless its settings say that it just has.
    export __SAM_CLI_APP_DIR=$tools/sam-settings
    mkdir -p "$__SAM_CLI_APP_DIR"
    printf '{"lastVersionCheck": %s.0}\n' "$(date +%s)" >"$__SAM_CLI_APP_DIR/metadata.json"
}

# need_llvm: puts the llvm-profdata of Rust's version first on the PATH.
need_llvm() {
    need_conda llvm
    export PATH=$tools/llvm/bin:$PATH
}

# with_postgres COMMAND...: runs it with DATABASE_URL naming an empty PostgreSQL on loopback, which then goes.
with_postgres() (
    if ! command -v initdb >/dev/null; then
        # Debian keeps the server's programs off the PATH.
        compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || need_program postgresql
        PATH=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort --version-sort | tail -1):$PATH
    fi
    local folder port owner
    folder=$(mktemp -d)
    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    owner=(env --chdir "$folder")
    if ((EUID == 0)); then
        # It refuses to run as root.
        chown nobody "$folder"
        owner+=(setpriv --reuid nobody --regid nogroup --clear-groups)
    fi
    "${owner[@]}" initdb --auth trust --username postgres --encoding UTF8 --no-locale --no-sync data >/dev/null
    trap '"${owner[@]}" pg_ctl stop --silent --pgdata data --mode immediate; rm -rf "$folder"' EXIT
    "${owner[@]}" pg_ctl start --silent --pgdata data --log log \
        --options "-h 127.0.0.1 -p $port -c unix_socket_directories='' -c fsync=off"
    DATABASE_URL=postgresql://postgres@127.0.0.1:$port/postgres "$@"
)
