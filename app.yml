# The GitHub App's manifest. GitHub reads it once, when the App is registered.
name: Claw
url: https://github.com/apps
description: Clears duplicates and writes fixes, and acts only on a maintainer's approval.
public: false

default_permissions:
  # Only the gate ever asks for a token that can write contents.
  contents: write
  # Requested only for an approved push, merge or release whose workflow files differ from the default branch's.
  workflows: write
  issues: write
  pull_requests: write
  actions: read
  # Shows a run on a pull request as a check run.
  checks: write
  # Without it, a list of collaborators can leave out those whose access comes from their organization.
  members: read
  metadata: read
  statuses: read

default_events:
  - check_suite
  - issue_comment
  - issues
  - pull_request
  - pull_request_review
  - pull_request_review_comment
  - pull_request_review_thread
  - repository
  - status
