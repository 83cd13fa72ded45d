# shellcheck shell=bash
# Part of install.sh: a Mosquitto on this machine that refuses anonymous clients.

BROKER_CONFIG=/etc/mosquitto/conf.d/edgeface.conf
BROKER_USERS=/etc/mosquitto/edgeface.passwd
BROKER_ACL=/etc/mosquitto/edgeface.acl
BROKER_PASSWORDS=/etc/mosquitto/edgeface-passwords

# Our config would shut that broker's present clients out.
someone_elses_broker() {
    [[ -e /usr/sbin/mosquitto && ! -e $BROKER_CONFIG ]]
}

add_broker_user() {
    local password=$BROKER_PASSWORDS/$1 draft=$BROKER_PASSWORDS/.draft
    if [[ -s $password ]] && grep -q "^$1:" "$BROKER_USERS"; then return; fi
    (
        umask 077
        head -c 18 /dev/urandom | basenc --base64url >"$password"
        echo "$1:$(<"$password")" >"$draft" # not an argument, which every user could read
    )
    mosquitto_passwd -U "$draft"
    sed -i "/^$1:/d" "$BROKER_USERS"
    cat "$draft" >>"$BROKER_USERS"
    rm "$draft"
}

# set_up_local_broker DEVICE TEMPLATES. Keeps the users and rules that are there.
set_up_local_broker() {
    apt_install mosquitto
    install -d -m 700 "$BROKER_PASSWORDS"
    for file in "$BROKER_USERS" "$BROKER_ACL"; do
        [[ -e $file ]] || install -m 600 -o mosquitto -g mosquitto /dev/null "$file"
    done
    for name in "$1" "$1-reader" homeassistant; do add_broker_user "$name"; done
    if ! grep -qx "user $1" "$BROKER_ACL"; then
        sed "1,2d; s/front-door/$1/g" "$2/acl" >>"$BROKER_ACL"
    fi
    [[ -e $BROKER_CONFIG ]] || install -m 644 "$2/edgeface.conf" "$BROKER_CONFIG"
    systemctl --quiet enable mosquitto
    if has_systemd; then systemctl restart mosquitto; fi
}

describe_local_broker() {
    local password="in $BROKER_PASSWORDS/homeassistant"
    if [[ -t 1 ]]; then password=$(<"$BROKER_PASSWORDS/homeassistant"); fi # never into a log
    cat <<END

In Home Assistant, add the MQTT integration with:
  broker    $(uname -n).local, port 1883
  user      homeassistant
  password  $password
A badge reader logs in as $1-reader. Every password is in $BROKER_PASSWORDS.
END
}
