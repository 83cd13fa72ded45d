blueprint:
  name: Unlock with a tag and edgeface
  description: >-
    Sends each scanned tag to the door as a signed claim, and unlocks if the door answers that the
    tag's holder is in front of the camera.
  domain: automation
  homeassistant:
    min_version: 2025.4.0
  input:
    device:
      name: Device id
      description: The door's id in its MQTT topics, such as front-door.
      selector:
        text:
    key:
      name: Signing key
      description: What `sudo edgeface key` prints at the door.
      selector:
        text:
          type: password
    lock:
      name: Lock
      selector:
        entity:
          filter:
            domain: lock
    readers:
      name: Readers
      description: >-
        The readers at this door, or any if empty. One that reports over MQTT never counts, since
        any login at the broker could imitate it.
      default: []
      selector:
        device:
          multiple: true
    door_tag:
      name: Tag on the door, for phones
      description: The id of a tag that phones scan. The phone's device id is then the badge.
      default: ""
      selector:
        text:
    require_liveness:
      name: Require liveness
      description: Without it, a photo of the badge's holder can unlock.
      default: true
      selector:
        boolean:

# A scan's run sends the claim and waits. Each answer is checked in a run of its own, so that a
# forged one cannot end the wait.
mode: parallel
max: 20

trigger_variables:
  device: !input device

triggers:
  - trigger: event
    event_type: tag_scanned
    id: scan
  - trigger: mqtt
    topic: "edgeface/{{ device }}/decision/verify"
    id: answer

variables:
  key: !input key
  readers: !input readers
  door_tag: !input door_tag
  require_liveness: !input require_liveness
  patience_s: 10
  decision: >-
    {% set got = trigger.payload_json | default(none) %}
    {{ got if got is mapping and got.get('decision') == 'accept' else {} }}
  claim: >-
    {% set scan = trigger.event.data if trigger.id == 'scan' else {} %}
    {% set reader, tag = scan.get('device_id'), scan.get('tag_id') %}
    {% set entry = reader and device_attr(reader, 'config_entry_id') %}
    {# In older versions a device belongs to several integrations. #}
    {% set entries = [entry] if entry else reader and device_attr(reader, 'config_entries') or [] %}
    {% set on_door = door_tag != '' and tag | string == door_tag | string | trim %}
    {{ {'device': device | string,
        'request': 'tag-' ~ ((trigger.event.context.id ~ now()) | sha256)[:32],
        'badge': (reader if on_door else tag) | string,
        'expires': (utcnow() + timedelta(seconds=patience_s)).isoformat()}
       if tag and reader and (on_door or not readers or reader in readers)
         and 'mqtt' not in entries | map('config_entry_attr', 'domain')
       else {} }}
  signed: >-
    {{ {'kind': 'claim', 'fields': claim} if claim else {'kind': 'decision', 'fields': decision} }}
  # HMAC-SHA256 of `signed`, as in docs/signatures.md. The sha256 filter gives the inner hash. It takes
  # only text, so the outer hash, which is over raw bytes, is SHA-256 written out (FIPS 180-4).
  signature: >-
    {%- set names = {
      'decision': 'id device source mode request claimed decision reason person person_id score
        threshold liveness model visit faces frames latency_ms time expires claim_signed',
      'claim': 'device request person badge expires'} -%}
    {%- set rounds = '
      428a2f98 71374491 b5c0fbcf e9b5dba5 3956c25b 59f111f1 923f82a4 ab1c5ed5
      d807aa98 12835b01 243185be 550c7dc3 72be5d74 80deb1fe 9bdc06a7 c19bf174
      e49b69c1 efbe4786 0fc19dc6 240ca1cc 2de92c6f 4a7484aa 5cb0a9dc 76f988da
      983e5152 a831c66d b00327c8 bf597fc7 c6e00bf3 d5a79147 06ca6351 14292967
      27b70a85 2e1b2138 4d2c6dfc 53380d13 650a7354 766a0abb 81c2c92e 92722c85
      a2bfe8a1 a81a664b c24b8b70 c76c51a3 d192e819 d6990624 f40e3585 106aa070
      19a4c116 1e376c08 2748774c 34b0bcb5 391c0cb3 4ed8aa4a 5b9cca4f 682e6ff3
      748f82ee 78a5636f 84c87814 8cc70208 90befffa a4506ceb bef9a3f7 c67178f2 '.split() -%}
    {%- set first = '6a09e667 bb67ae85 3c6ef372 a54ff53a 510e527f 9b05688c 1f83d9ab 5be0cd19' -%}
    {%- set secret = key | string | trim -%}
    {%- if signed.fields and secret is match('[0-9a-f]{64}$') -%}
      {%- set inner = namespace(text='') -%}
      {%- set outer = namespace(hex='', hash=first.split() | map('int', 0, 16) | list) -%}
      {%- for byte in secret.encode() -%}
        {%- set inner.text = inner.text ~ '%c' % (byte | bitwise_xor(0x36)) -%}
        {%- set outer.hex = outer.hex ~ '%02x' % (byte | bitwise_xor(0x5c)) -%}
      {%- endfor -%}
      {%- set inner.text = inner.text ~ 'edgeface ' ~ signed.kind ~ ' 1\n' -%}
      {%- for name in names[signed.kind].split() -%}
        {%- set value = signed.fields.get(name) -%}
        {%- set inner.text = inner.text ~ name ~ '=' ~ (
          'null' if value is none else value | lower if value is boolean
          else value.encode() | length ~ ':' ~ value if value is string
          else '%.4f' % value if value is number else '?') ~ '\n' -%}
      {%- endfor -%}
      {%- for block in [outer.hex, inner.text | sha256 ~ '80' ~ '%062x' % 768] -%}
        {%- set step = namespace(
          w=block | regex_findall('.{8}') | map('int', 0, 16) | list, state=outer.hash) -%}
        {%- for constant in rounds -%}
          {%- set a, b, c, d, e, f, g, h = step.state -%}
          {%- set w = step.w -%}
          {#- A word that is written twice over is rotated by a division. -#}
          {%- set twice = 2**32 + 1 -%}
          {%- set aa, ee, x, y = a * twice, e * twice, w[1] * twice, w[14] * twice -%}
          {%- set t1 = h + w[0] + constant | int(0, 16)
            + (ee // 2**6) | bitwise_xor(ee // 2**11) | bitwise_xor(ee // 2**25)
            + f | bitwise_xor(g) | bitwise_and(e) | bitwise_xor(g) -%}
          {%- set t2 = (aa // 2**2) | bitwise_xor(aa // 2**13) | bitwise_xor(aa // 2**22)
            + a | bitwise_or(b) | bitwise_and(c) | bitwise_or(a | bitwise_and(b)) -%}
          {%- set step.state = [(t1 + t2) % 2**32, a, b, c, (d + t1) % 2**32, e, f, g] -%}
          {%- set step.w = w[1:] + [(w[0] + w[9]
            + (x // 2**7) | bitwise_xor(x // 2**18) | bitwise_xor(w[1] // 2**3)
            + (y // 2**17) | bitwise_xor(y // 2**19) | bitwise_xor(w[14] // 2**10)) % 2**32] -%}
        {%- endfor -%}
        {%- for word in step.state -%}
          {%- set outer.hash = outer.hash[1:] + [(outer.hash[0] + word) % 2**32] -%}
        {%- endfor -%}
      {%- endfor -%}
      {{ {'hex': ('%08x' * 8) | format(*outer.hash)} }}
    {%- else -%}
      {{ {'hex': none} }}
    {%- endif -%}

conditions:
  - or:
      - alias: It is a scan at this door
        condition: template
        value_template: "{{ claim != {} and signature.hex is string }}"
      - and:
          - alias: It is signed with this door's key
            condition: template
            value_template: >-
              {{ signature.hex is string
                 and signature.hex | sha256 == decision.get('signature') | string | sha256 }}
          - alias: It is from this door's live camera
            condition: template
            value_template: "{{ decision.device == device | string and decision.source == 'live' }}"
          - alias: It answers a signed claim, and has not expired
            condition: template
            value_template: >-
              {{ decision.mode == 'verify' and decision.claim_signed is true
                 and now().timestamp() < as_timestamp(decision.expires) }}
          - alias: The face is live
            condition: template
            value_template: >-
              {{ decision.get('liveness') == 'passed'
                 or (not require_liveness and decision.get('liveness') == 'off') }}

actions:
  - if: "{{ claim == {} }}"
    then:
      - event: edgeface_claim_accepted
        event_data:
          request: "{{ decision.request }}"
    else:
      # The wait starts first, so that it cannot miss a quick answer.
      - parallel:
          - sequence:
              - wait_for_trigger:
                  - trigger: event
                    event_type: edgeface_claim_accepted
                    event_data:
                      request: "{{ claim.request }}"
                timeout: "{{ patience_s }}"
              - condition: template
                value_template: "{{ wait.trigger is not none }}"
              - action: lock.unlock
                target:
                  entity_id: !input lock
          - action: mqtt.publish
            data:
              topic: "edgeface/{{ device }}/claim"
              payload: "{{ dict(claim, signature=signature.hex) | to_json }}"
