package serve

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// bind returns the write that binds a pod to the node where it has room.
// Success settles nothing: the watch will show the pod bound.
func (s *scheduler) bind(e *entry) *write {
	s.move(e, binding, causeNone)
	pod, node, moves := e.pod, e.node, e.moves
	return &write{
		requests: 1,
		send: func(ctx context.Context, c *client) error {
			start := time.Now()
			err := c.bind(ctx, pod, node)
			s.metrics.extensionPoint(pod, "Bind", statusOf(err), time.Since(start))
			return err
		},
		settle: func(err error) {
			if err != nil && e.moves == moves {
				s.bindFailed(e, err)
			}
		},
	}
}

func (s *scheduler) bindFailed(e *entry, err error) {
	switch {
	case apierrors.IsTooManyRequests(err):
		// The lane is shut for as long as the server asked, and the pod is decided afresh after that.
		s.release(e)
		s.move(e, ready, causeFailure)
	case refused(err) && !apierrors.IsConflict(err):
		s.abandon(e, bindFailure(err))
	default:
		// The binding may have landed or may land yet; a conflict may mean that the pod is bound
		// already. The room stays reserved while the error is written to the pod's status, on
		// condition that the pod is unchanged. Only one of the two writes can win, and the watch
		// will show which.
		e.doubt = err
		e.report.hurry()
		e.fail(v1.PodReasonSchedulerError, bindFailure(err))
		if apierrors.IsConflict(err) {
			e.report.announced, e.report.lastEvent = true, time.Now() // a pod that merely changed is not worth an event
		}
		s.publish(e)
	}
}

func bindFailure(err error) string { return `running Bind plugin "DefaultBinder": ` + err.Error() }
