// Places three orders under the policy `order` of rules.yaml. Run: go run order.go
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"time"
)

// Raise the timeout above max_wait for a policy that makes callers wait.
var client = http.Client{Timeout: time.Second}

type decision struct {
	Allowed      bool
	Reason       string
	RetryAfterMs int64 `json:"retry_after_ms"`
	Ticket       string
	Detail       string // The cause of an error.
}

// post gives the status 0 if penstock cannot be reached.
func post(target string) (answer decision, status int) {
	penstock, given := os.LookupEnv("PENSTOCK_URL")
	if !given {
		penstock = "http://127.0.0.1:7420"
	}
	response, err := client.Post(penstock+target, "", nil)
	if err != nil {
		return decision{}, 0
	}
	defer response.Body.Close()
	if json.NewDecoder(response.Body).Decode(&answer) != nil {
		return decision{}, 0
	}
	return answer, response.StatusCode
}

func check(policy string, attributes url.Values) (decision, error) {
	answer, status := post("/v1/check/" + policy + "?" + attributes.Encode())
	// A refusal is a decision too. Any other 4xx is a mistake of ours, and must not pass for an outage.
	if status/100 == 4 && status != http.StatusTooManyRequests {
		return decision{}, fmt.Errorf("penstock: %s", answer.Detail)
	}
	if answer.Reason != "" && answer.Reason != "unavailable" {
		return answer, nil
	}
	// Selling matters more here than the limit does. For logins or paid calls, refuse instead.
	log.Print("penstock cannot decide, so going ahead")
	return decision{Allowed: true}, nil
}

func report(admitted decision, failure error) {
	if admitted.Ticket == "" {
		return
	}
	outcome := "success"
	if failure != nil {
		outcome = "failure"
	}
	if _, status := post("/v1/report/" + admitted.Ticket + "?outcome=" + outcome); status != http.StatusOK {
		log.Print("the report was lost, so its ticket will lapse")
	}
}

func order(user string) error {
	answer, err := check("order", url.Values{"user": {user}})
	if err != nil {
		return err
	}
	if !answer.Allowed {
		fmt.Printf("refused: %s, retry in %d ms\n", answer.Reason, answer.RetryAfterMs)
		return nil
	}
	_, err = fmt.Println("ordered") // Your own work goes here.
	report(answer, err)
	return err
}

func main() {
	for i := 0; i < 3; i++ {
		if err := order("go"); err != nil {
			log.Fatal(err)
		}
	}
}
