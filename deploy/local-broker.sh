# shellcheck shell=bash
# Part of install.sh: a Mosquitto on this machine that refuses anonymous clients.

BROKER_CONFIG=/etc/mosquitto/conf.d/edgeface.conf
BROKER_USERS=/etc/mosquitto/edgeface.passwd
BROKER_ACL=/etc/mosquitto/edgeface.acl
BROKER_PASSWORDS=/etc/mosquitto/edgeface-passwords
on_terminal=
if [[ -t 1 ]]; then on_terminal=yes; fi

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

check_login_name() {
    [[ $1 != homeassistant && $1 != *-reader ]] ||
        fail "the broker keeps the name $1 for another client. Choose another id."
}

# add_rules DEVICE TEMPLATES. Appends those that the ACL lacks. One that is commented out stays so.
add_rules() {
    local missing
    missing=$(sed "s/front-door/$1/g" "$2/acl" | awk '
        FILENAME != "-" { sub(/^[# \t]+/, "") }
        $1 == "user" { user = $2 }
        $1 != "topic" { next }
        FILENAME != "-" { known[user, $2, $3]; next }
        !((user, $2, $3) in known) { if (user != last) print "\nuser " (last = user); print }
    ' "$BROKER_ACL" -)
    [[ $missing ]] || return 0
    printf '%s\n' "$missing" >>"$BROKER_ACL"
    rules_added=yes
}

restart_broker() { if has_systemd; then systemctl restart mosquitto; fi; }

# A new version may use new topics. Every door that has a login here gets them.
update_broker_rules() {
    [[ -e $BROKER_CONFIG ]] || return 0
    local rules_added='' name
    for reader in "$BROKER_PASSWORDS"/*-reader; do
        name=$(basename "$reader" -reader)
        if grep -qx "user $name" "$BROKER_ACL"; then add_rules "$name" "$1"; fi
    done
    if [[ $rules_added ]]; then restart_broker; fi
}

add_login() {
    [[ -e $BROKER_CONFIG ]] || fail "this installer did not set up a Mosquitto on this machine."
    check_id "$1"
    check_login_name "$1"
    set_up_local_broker "$1" "$2"
    echo "On that machine, give: --broker mqtt://$(uname -n).local --user $1"
    echo "Its password: $(password_of "$1")"
}

password_of() { # never into a log
    if [[ $on_terminal ]]; then cat "$BROKER_PASSWORDS/$1"; else echo "in $BROKER_PASSWORDS/$1"; fi
}

# set_up_local_broker DEVICE TEMPLATES. Keeps the users and rules that are there.
set_up_local_broker() {
    apt_install mosquitto
    install -d -m 700 "$BROKER_PASSWORDS"
    for file in "$BROKER_USERS" "$BROKER_ACL"; do
        [[ -e $file ]] || install -m 600 -o mosquitto -g mosquitto /dev/null "$file"
    done
    for name in "$1" "$1-reader" homeassistant; do add_broker_user "$name"; done
    add_rules "$1" "$2"
    [[ -e $BROKER_CONFIG ]] || install -m 644 "$2/edgeface.conf" "$BROKER_CONFIG"
    systemctl --quiet enable mosquitto
    restart_broker
}

describe_local_broker() {
    cat <<END

In Home Assistant, add the MQTT integration with:
  broker    $(uname -n).local, port 1883
  user      homeassistant
  password  $(password_of homeassistant)
A badge reader logs in as $1-reader. Every password is in $BROKER_PASSWORDS.
END
}
