blueprint:
  name: Unlock with edgeface
  description: >-
    Unlocks for listed people, on a signed, live and unexpired accept. By default that takes a
    signed claim, such as a badge, and a face that passed the liveness check.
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
    people:
      name: People
      description: Names or ids from `edgeface gallery list`. An id survives a rename.
      selector:
        text:
          multiple: true
    require_liveness:
      name: Require liveness
      description: Without it, a photo of a listed person can unlock.
      default: true
      selector:
        boolean:
    face_alone:
      name: Also unlock on a face without a claim
      description: Weaker than a badge and a face. It works only together with the doorbell below.
      default: false
      selector:
        boolean:
    doorbell:
      name: Doorbell
      description: It must be pressed in the 10 s before the accept, or before the accept expires.
      default: ""
      selector:
        entity:
          filter:
            domain: [event, button, input_button]

# A second person's accept must not be lost while the first waits for the doorbell.
mode: restart

trigger_variables:
  device: !input device

# These listen to the topics, because an event entity's state also changes when it reconnects.
triggers:
  - trigger: mqtt
    topic: "edgeface/{{ device }}/decision/verify"
  - trigger: mqtt
    topic: "edgeface/{{ device }}/decision/identify"
  - trigger: event
    event_type: edgeface_accept_due

variables:
  key: !input key
  people: !input people
  require_liveness: !input require_liveness
  face_alone: !input face_alone
  doorbell: !input doorbell
  decision: >-
    {% set got = trigger.event.data.decision if trigger.platform == 'event'
                 else trigger.payload_json | default(none) %}
    {{ got if got is mapping and got.get('decision') == 'accept' else {} }}
  made: "{{ as_timestamp(decision.get('time') or '', 0) }}"
  expires: "{{ as_timestamp(decision.get('expires') or '', 0) }}"
  early: "{{ '%.6f' % (made - now().timestamp()) }}"
  signed: "{{ {'kind': 'decision', 'fields': decision} }}"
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
  - alias: It is signed with this door's key
    condition: template
    value_template: >-
      {{ signature.hex is string
         and signature.hex | sha256 == decision.get('signature') | string | sha256 }}
  - alias: It is from this door's live camera
    condition: template
    value_template: "{{ decision.device == device | string and decision.source == 'live' }}"
  - alias: The person is listed
    condition: template
    value_template: >-
      {% set listed = ([people] if people is string else people)
                      | map('string') | map('trim') | map('lower') | select | list %}
      {{ (decision.get('person') or '') | lower in listed
         or (decision.get('person_id') or '') | lower in listed }}
  - alias: The face is live
    condition: template
    value_template: >-
      {{ decision.get('liveness') == 'passed'
         or (not require_liveness and decision.get('liveness') == 'off') }}
  - alias: It answers a signed claim, or a face alone is allowed
    condition: template
    value_template: >-
      {{ (decision.claim_signed is true) if decision.mode == 'verify'
         else face_alone and doorbell != '' }}
  - alias: It is about now, and has not been used
    condition: template
    value_template: >-
      {{ made - 2 < now().timestamp() < expires
         and made > as_timestamp(this.attributes.get('last_triggered') or '', 0) }}

actions:
  # `last_triggered` marks an accept as used only once this clock has reached the accept's time.
  - if: "{{ early > 0 }}"
    then:
      - delay:
          seconds: "{{ early + 0.01 }}"
      - event: edgeface_accept_due
        event_data:
          decision: "{{ decision }}"
      - stop: The door's clock is ahead, so the accept was passed on to a later run.
  - if: "{{ decision.mode != 'verify' }}"
    then:
      # Such an entity's state is the time of its last press, which a reconnect does not renew.
      - wait_template: "{{ as_timestamp(states(doorbell), 0) > made - 10 }}"
        timeout:
          seconds: "{{ [expires - now().timestamp(), 0.001] | max }}"
        continue_on_timeout: false
  - alias: It is still about now
    condition: template
    value_template: "{{ now().timestamp() < expires }}"
  - action: lock.unlock
    target:
      entity_id: !input lock
