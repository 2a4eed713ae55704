package sim

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// The names by which the questions know what is in package kinds.
const (
	KindPod                   = kinds.Pod
	KindDeployment            = kinds.Deployment
	KindReplicaSet            = kinds.ReplicaSet
	KindReplicationController = kinds.ReplicationController
	KindStatefulSet           = kinds.StatefulSet
	KindDaemonSet             = kinds.DaemonSet
	KindJob                   = kinds.Job
	KindCronJob               = kinds.CronJob
	RollingUpdate             = kinds.RollingUpdate
	NoRollout                 = kinds.NoRollout
)

// StrategyType is [kinds.RolloutType].
type StrategyType = kinds.RolloutType

// SelectorOf is the selector of an object's pod set.
func SelectorOf(object runtime.Object) *metav1.LabelSelector {
	if object == nil {
		return nil
	}
	return kinds.Describe(object).Selector
}
