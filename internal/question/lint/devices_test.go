package lint

import (
	"fmt"

	"github.com/berth-scheduler/berth/answer"
)

const gpus = `
---
{apiVersion: v1, kind: Node, metadata: {name: gpu}, status: {capacity: {cpu: 8, memory: 32Gi, pods: 110}}}
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: gpu}
spec: {driver: example.com, nodeName: gpu, pool: {name: gpu, resourceSliceCount: 1}, devices: [{name: a, attributes: {model: {string: h100}}}]}
`

func deviceCases() []ruleCase {
	template := func(request string) string {
		return "\n---\n{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: gpu}, spec: {spec: {devices: {requests: [{name: r, " + request + "}]}}}}\n"
	}
	option := func(test string) string {
		return fmt.Sprintf(`deviceClassName: gpu, selectors: [{cel: {expression: 'device.attributes["example.com"].%s'}}]`, test)
	}
	user := web(1, "resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]")
	exactly := func(test string) string { return user + template("exactly: {"+option(test)+"}") }
	return []ruleCase{
		{noMatchingDevice, "other model", gpus, exactly(`model == "tpu"`), answer.Error, "model is h100", []string{exactly(`model == "h100"`)}},
		{noMatchingDevice, "unused", gpus, template("exactly: {deviceClassName: tpu}"), answer.Warning, "does not exist", nil},
		{noMatchingDevice, "one choice", gpus, user + template("firstAvailable: [{name: a, "+option(`model == "tpu"`)+"}, {name: b, deviceClassName: gpu}]"), answer.Note, "r/a", nil},
		{brokenDeviceSelector, "absent attribute", gpus, exactly("ecc"), answer.Error, "no such key", []string{exactly("?ecc.orValue(true)")}},
		{brokenDeviceSelector, "syntax", "", exactly("model = 1"), answer.Error, "does not compile", []string{exactly(`model == "tpu"`)}},
	}
}
