package acp

import (
	"fmt"
	"strings"

	"github.com/paddock/paddock"
)

func describeJob(job paddock.Job) string {
	state := "is running"
	if job.ExitCode != nil {
		state = fmt.Sprint("exited with code ", *job.ExitCode)
	} else if job.State != paddock.JobRunning {
		state = "was stopped"
	}
	return fmt.Sprintf("%s %s: %s", job.ID, state, oneLine(job.Command))
}

func describeJobs(jobs []paddock.Job) string {
	if len(jobs) == 0 {
		return "This thread has no background jobs."
	}
	lines := []string{"/stop ID stops a job. Jobs end when the editor closes Paddock."}
	for _, job := range jobs {
		lines = append(lines, describeJob(job))
	}
	return strings.Join(lines, "\n")
}
