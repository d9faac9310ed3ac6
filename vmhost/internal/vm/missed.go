package vm

import "context"

// Missed runs a workload untraced, until it ends or its time is up. It returns the paths that it looked for in vain.
func (s *Snapshot) Missed(ctx context.Context, job Job) ([]string, error) {
	in, err := resume(ctx, s, plainReset)
	if err != nil {
		return nil, err
	}
	defer in.close()
	job.Untraced, job.KeepLog = true, true
	if err := in.prepare(job); err != nil {
		return nil, err
	}
	if err := in.Continue(); err != nil {
		return nil, err
	}
	if _, err := in.AwaitStop(ctx, job.Limit); err != nil {
		return nil, err
	}
	if err := in.Stop(); err != nil {
		return nil, err
	}
	if log := in.shared.Log(); log != nil {
		return log.Missed, nil
	}
	return nil, nil
}
