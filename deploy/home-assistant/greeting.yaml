blueprint:
  name: Greet people with edgeface
  description: Speaks a greeting, once for each visit of someone whom the door knows.
  domain: automation
  homeassistant:
    min_version: 2025.4.0
  input:
    device:
      name: Device id
      description: The door's id in its MQTT topics, such as front-door.
      selector:
        text:
    voice:
      name: Voice
      selector:
        entity:
          filter:
            domain: tts
    speaker:
      name: Speaker
      selector:
        entity:
          filter:
            domain: media_player
    greeting:
      name: Greeting
      description: The word NAME becomes the person's name.
      default: Welcome, NAME.
      selector:
        text:
    people:
      name: People
      description: Names or ids from `edgeface gallery list`, or everyone if empty.
      default: []
      selector:
        text:
          multiple: true

mode: queued

trigger_variables:
  device: !input device

# This listens to the topic, because an event entity's state also changes when it reconnects.
triggers:
  - trigger: mqtt
    topic: "edgeface/{{ device }}/visit"

variables:
  greeting: !input greeting
  people: !input people
  visit: >-
    {{ trigger.payload_json if trigger.payload_json | default(none) is mapping else {} }}

conditions:
  - alias: It is recent
    condition: template
    value_template: "{{ now().timestamp() - as_timestamp(visit.get('time') or '', 0) < 600 }}"
  - alias: It is someone known, and not a photo of them
    condition: template
    value_template: "{{ visit.get('outcome') == 'known' and visit.get('liveness') != 'failed' }}"
  - alias: The person is listed
    condition: template
    value_template: >-
      {% set listed = ([people] if people is string else people)
                      | map('string') | map('trim') | map('lower') | select | list %}
      {{ not listed or visit.get('person') | lower in listed
         or visit.get('person_id') | lower in listed }}

actions:
  - action: tts.speak
    target:
      entity_id: !input voice
    data:
      media_player_entity_id: !input speaker
      message: "{{ greeting | replace('NAME', visit.get('person')) }}"
