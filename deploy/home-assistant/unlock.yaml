blueprint:
  name: Unlock with edgeface
  description: >-
    Unlocks for listed people, on a live and unexpired accept. By default that takes a claim,
    such as a badge, and a face that passed the liveness check.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    device:
      name: Device id
      description: The door's id in its MQTT topics, such as front-door.
      selector:
        text:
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
    id: verify
  - trigger: mqtt
    topic: "edgeface/{{ device }}/decision/identify"
    id: identify

variables:
  people: !input people
  require_liveness: !input require_liveness
  face_alone: !input face_alone
  doorbell: !input doorbell
  decision: >-
    {{ trigger.payload_json if trigger.payload_json | default(none) is mapping else {} }}
  made: "{{ as_timestamp(decision.get('time') or '', 0) }}"
  expires: "{{ as_timestamp(decision.get('expires') or '', 0) }}"

conditions:
  - alias: It is an accept from a live camera
    condition: template
    value_template: >-
      {{ decision.get('decision') == 'accept' and decision.get('source') == 'live'
         and decision.get('mode') == trigger.id }}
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
  - alias: It answers a claim, or a face alone is allowed
    condition: template
    value_template: "{{ trigger.id == 'verify' or (face_alone and doorbell != '') }}"
  - alias: It is about now, and has not been used
    condition: template
    value_template: >-
      {{ made - 2 < now().timestamp() < expires
         and made > as_timestamp(this.attributes.get('last_triggered') or '', 0) }}

actions:
  - if: "{{ trigger.id != 'verify' }}"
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
