package object

// An Event is what berth keeps of one. It has none of the message, in which a webhook or a validator may repeat any value of a pod.
type Event struct {
	Kind, Name string // of the object that it is about
	Signal     Signal
	By         string // the name of the quota, webhook, policy, level or account that refused a pod
}

// A Signal is something that an event tells of a pod's way to a node.
type Signal int

// The first five are refusals to create a pod, and Refused is any other.
const (
	RefusedByQuota Signal = iota + 1
	RefusedByWebhook
	RefusedByPolicy
	RefusedByPodSecurity
	RefusedForAccount
	Refused
	ScaleUpTriggered
	ScaleUpRefused
	ProvisioningFailed
	NoVolumeToBind
)
