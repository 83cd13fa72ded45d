#!/bin/sh
# Test discovery and the blueprints against real Home Assistant core and Mosquitto.
# Home Assistant needs a newer Python than edgeface, so it gets an environment of its own.
set -eu
cd "$(dirname "$0")/../.."
environment=${HOME_ASSISTANT_ENV:-${XDG_CACHE_HOME:-$HOME/.cache}/edgeface-tests/home-assistant}
python=$environment/bin/python

if [ ! -x "$python" ]; then
    if command -v python3.14 >/dev/null; then
        python3.14 -m venv "$environment"
    elif command -v micromamba >/dev/null; then
        micromamba create -y -q -p "$environment" -c conda-forge python=3.14 pip
    else
        echo "This needs python3.14 or micromamba on PATH." >&2
        exit 2
    fi
fi
if [ ! -e "$environment/ready" ]; then
    "$python" -m pip install -q homeassistant==2026.12.4 aiohasupervisor==0.11.0 \
        paho-mqtt==2.1.0 pydantic pytest pytest-timeout
    touch "$environment/ready"
fi
exec "$python" -m pytest -W ignore::DeprecationWarning \
    --noconftest -p tests.brokers tests/home_assistant/scenarios.py "$@"
