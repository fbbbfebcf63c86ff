import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Places three orders under the policy "order" of rules.yaml. Run: java Order.java */
public final class Order {
  private static final String PENSTOCK =
      System.getenv().getOrDefault("PENSTOCK_URL", "http://127.0.0.1:7420");
  // Raise it above max_wait for a policy that makes callers wait. A JVM's first request is slow.
  private static final Duration TIMEOUT = Duration.ofSeconds(3);
  private static final HttpClient CLIENT =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  /** Gives the body, which is empty if penstock cannot be reached. */
  private static String post(String target) throws InterruptedException {
    HttpRequest request =
        HttpRequest.newBuilder(URI.create(PENSTOCK + target))
            .timeout(TIMEOUT)
            .POST(HttpRequest.BodyPublishers.noBody())
            .build();
    try {
      HttpResponse<String> response = CLIENT.send(request, HttpResponse.BodyHandlers.ofString());
      // A refusal is a decision too. Any other 4xx is our mistake, and must not pass for an outage.
      if (response.statusCode() / 100 == 4 && response.statusCode() != 429) {
        throw new IllegalArgumentException(response.body());
      }
      return response.body();
    } catch (IOException unreachable) {
      return "";
    }
  }

  /** Stands in for your JSON library. Gives an empty string if the field is absent. */
  private static String field(String json, String name) {
    Matcher matcher = Pattern.compile("\"" + name + "\":\"?([^\",}]*)").matcher(json);
    return matcher.find() ? matcher.group(1) : "";
  }

  private static void order(String user) throws InterruptedException {
    String query = "user=" + URLEncoder.encode(user, StandardCharsets.UTF_8);
    String decision = post("/v1/check/order?" + query);
    String reason = field(decision, "reason");
    if (reason.isEmpty() || reason.equals("unavailable")) {
      // Selling matters more here than the limit does. For logins or paid calls, refuse instead.
      System.err.println("penstock cannot decide, so going ahead");
    } else if (!reason.equals("ok")) {
      System.out.printf("refused: %s, retry in %s ms%n", reason, field(decision, "retry_after_ms"));
      return;
    }

    String outcome = "failure";
    try {
      System.out.println("ordered"); // Your own work goes here.
      outcome = "success";
    } finally {
      String ticket = field(decision, "ticket");
      if (!ticket.isEmpty() && post("/v1/report/" + ticket + "?outcome=" + outcome).isEmpty()) {
        System.err.println("the report was lost, so its ticket will lapse");
      }
    }
  }

  /** Takes no arguments. */
  public static void main(String[] arguments) throws InterruptedException {
    for (int i = 0; i < 3; i++) {
      order("java");
    }
  }
}
