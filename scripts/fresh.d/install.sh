#!/usr/bin/env bash
# Builds the packages, installs the Debian one, and sees it name a kernel leak while the checkout is out of reach.
# This changes the system, so it runs only in a root that scripts/fresh has made.
set -euo pipefail
if [[ ! -e /etc/rdmasan-fresh ]]; then
  echo "install.sh: run scripts/fresh RELEASE --packages instead" >&2
  exit 2
fi
cd "$(dirname "$0")/../.."
source scripts/packages.sh
checkout=$PWD

scripts/package
install_missing jq "${lab_packages[@]}"
sudo apt-get install -y -q --reinstall --no-install-recommends ./build/rdmasan_*.deb

cd "$(mktemp -d)"
trap 'chmod u+rwx "$checkout"' EXIT
chmod u-rwx "$checkout"
status=0
rdmasan lab --bug rpcrdma-pd --report report.json || status=$?
filter='[.findings[] | select(.severity == "error") | [.rule, .resource, .owner]] == [["leak", "pd", "rpcrdma"]]'
if ((status != 23)) || ! jq -e "$filter" report.json >/dev/null; then
  echo "install.sh: the installed rdmasan did not name the leak (exit code $status)" >&2
  exit 1
fi
echo "The installed package named the leak."
