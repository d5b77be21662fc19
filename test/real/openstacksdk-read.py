"""Prints what openstacksdk sees in the Cyborg of the cloud that the environment names."""

import json

import openstack

cyborg = openstack.connect().accelerator

# The SDK's Device has no status. Both forms of the microversion header are tried, as releases differ.
devices = [
    device
    for version in ("accelerator 2.3", "2.3")
    for device in cyborg.get("/devices", headers={"OpenStack-API-Version": version}).json()["devices"]
]

print(
    json.dumps(
        {
            "profiles": [[p.uuid, p.name, p.groups] for p in cyborg.device_profiles()],
            "requests": [
                [r.uuid, r.state, r.instance_uuid, r.attach_handle_info]
                for r in cyborg.accelerator_requests()
            ],
            "disabled": list({d["uuid"] for d in devices if d.get("status") == "maintaining"}),
        }
    )
)
