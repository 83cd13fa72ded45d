blueprint:
  name: Stranger alert with edgeface
  description: >-
    Notifies a phone, once for each visit of a stranger. With publish_pictures = true at the door,
    the notification shows the face.
  domain: automation
  homeassistant:
    min_version: 2025.4.0
  input:
    device:
      name: Device id
      description: The door's id in its MQTT topics, such as front-door.
      selector:
        text:
    notify:
      name: Notify action
      description: The Companion app's action, such as notify.mobile_app_adas_phone.
      selector:
        text:
    picture:
      name: Picture
      description: Needed only if you gave the door's image entity another id.
      default: ""
      selector:
        entity:
          filter:
            domain: image
    also_unclear:
      name: Also for a face that was too unclear to judge
      default: false
      selector:
        boolean:

mode: queued

trigger_variables:
  device: !input device

# This listens to the topic, because an event entity's state also changes when it reconnects.
triggers:
  - trigger: mqtt
    topic: "edgeface/{{ device }}/visit"

variables:
  picture: !input picture
  also_unclear: !input also_unclear
  visit: >-
    {{ trigger.payload_json if trigger.payload_json | default(none) is mapping else {} }}

conditions:
  - alias: It is recent
    condition: template
    value_template: "{{ now().timestamp() - as_timestamp(visit.get('time') or '', 0) < 600 }}"
  - alias: It is a stranger
    condition: template
    value_template: >-
      {{ visit.get('outcome') == 'stranger' or (also_unclear and visit.get('outcome') == 'unclear') }}

actions:
  - action: !input notify
    data:
      message: >-
        {{ 'A stranger' if visit.outcome == 'stranger' else 'Someone' }} is at {{ device }}.
      # A visit's picture comes just before it. An older picture shows somebody else.
      data: >-
        {% set entity = picture or 'image.' ~ ('edgeface_' ~ device ~ '_picture') | slugify %}
        {{ {'image': '/api/image_proxy/' ~ entity}
           if now().timestamp() - as_timestamp(states(entity), 0) < 3 else {} }}
