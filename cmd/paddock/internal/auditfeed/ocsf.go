package auditfeed

import (
	"cmp"
	"fmt"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/thread"
)

// The class API Activity of OCSF, the Open Cybersecurity Schema Framework.
const (
	ocsfVersion = "1.4.0"
	categoryUID = 6
	classUID    = 6003
	// other is the value of any enumeration whose caption the event supplies.
	other = 99
)

// An enum is a value of one of OCSF's enumerations, with its caption.
type enum struct {
	id      int
	caption string
}

type object = map[string]any

// OCSF returns a record as an API Activity event with the security_control profile.
// The version is Paddock's.
func OCSF(r audit.Record, version string) map[string]any {
	activity, status := activityOf(r), statusOf(r)
	action, disposition, severity := verdictOf(r)
	// Records of earlier releases may have no user and no host, and OCSF needs
	// something in both objects.
	actor, source := object{"app_name": "Paddock"}, object{"name": "unknown"}
	if r.User != "" {
		actor["user"] = object{"name": r.User}
	}
	if r.Host != "" {
		source = object{"hostname": r.Host}
	}
	event := object{
		"category_uid": categoryUID, "category_name": "Application Activity",
		"class_uid": classUID, "class_name": "API Activity",
		"activity_id": activity.id, "activity_name": activity.caption, "type_uid": classUID*100 + activity.id,
		"action_id": action.id, "action": action.caption,
		"disposition_id": disposition.id, "disposition": disposition.caption,
		"severity_id": severity.id, "severity": severity.caption,
		"status_id": status.id, "status": status.caption,
		"time": r.Time.UnixMilli(), "duration": int64(r.DurationMS),
		"actor": actor, "src_endpoint": source, "api": object{"operation": r.Tool},
		"metadata": object{
			"version": ocsfVersion, "profiles": []string{"security_control"},
			"product": object{"name": "Paddock", "vendor_name": "Paddock", "version": version},
			"uid":     fmt.Sprint(r.Thread, ":", r.Seq), "correlation_uid": r.Thread, "event_code": r.Event,
		},
		"unmapped": r,
	}
	if r.Rule != "" {
		event["policy"] = object{"name": r.Rule}
	}
	if r.Detail != "" {
		event["status_detail"] = r.Detail
	}
	return event
}

func activityOf(r audit.Record) enum {
	switch r.Tool {
	case "read_file", "ls", "glob", "grep":
		return enum{2, "Read"}
	case "write_file", "edit_file", "save", "undo", "redo":
		return enum{3, "Update"}
	case "delete", "delete_thread":
		return enum{4, "Delete"}
	}
	return enum{other, cmp.Or(r.Tool, "Other")}
}

func statusOf(r audit.Record) enum {
	switch r.Outcome {
	case "ok":
		return enum{1, "Success"}
	case "error":
		return enum{2, "Failure"}
	}
	return enum{0, "Unknown"}
}

func verdictOf(r audit.Record) (action, disposition, severity enum) {
	allowed, denied := enum{1, "Allowed"}, enum{2, "Denied"}
	informational, low := enum{1, "Informational"}, enum{2, "Low"}
	if r.Decision == "interrupt" || r.Outcome == thread.OutcomeWaiting {
		return enum{other, "Waiting for approval"}, enum{14, "Delayed"}, informational
	}
	switch r.Decision {
	case "allow":
		return allowed, allowed, informational
	case "approve", "edit":
		return allowed, enum{8, "Approved"}, informational
	case "deny":
		return denied, enum{2, "Blocked"}, low
	case "reject", "respond":
		return denied, enum{25, "Rejected"}, low
	}
	return enum{0, "Unknown"}, enum{0, "Unknown"}, informational
}
