import javax.security.sasl.AuthenticationException;
import org.apache.hive.service.auth.PasswdAuthenticationProvider;

/** Lets in whoever knows this run's password. */
public class OnePassword implements PasswdAuthenticationProvider {
  @Override
  public void Authenticate(String user, String password) throws AuthenticationException {
    if (!System.getenv("PACTGATE_TEST_SPARK_PASSWORD").equals(password)) {
      throw new AuthenticationException("wrong password");
    }
  }
}
